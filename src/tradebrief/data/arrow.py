"""Loading Parquet and Feather within the size limit. A small file can unpack to gigabytes."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from tradebrief.data.errors import InputError, import_extra
from tradebrief.data.files import MAX_BYTES

MAGIC = (b"PAR1", b"ARRO", b"FEA1")
"""How Parquet, Feather and the first version of Feather begin."""


def load_frame(path: str, magic: bytes) -> Any:
    """The file as a DataFrame. It is measured as stored, and again with its repeats written out."""
    arrow, _ = import_extra("pyarrow", "candles"), import_extra("pandas", "candles")
    from pyarrow import feather, parquet

    try:
        if magic == b"PAR1":
            table = parquet.read_table(path, read_dictionary=_measure_parquet(path))
        else:
            _measure_feather(path, magic)
            table = feather.read_table(path)
        _limit(path, (_size(chunk) for column in table.columns for chunk in column.chunks))
        frame = table.to_pandas(arrow.system_memory_pool(), self_destruct=True)
    except (arrow.ArrowException, OSError, struct.error) as error:
        raise InputError(path, f"is damaged ({error}); save it again") from None
    except TypeError:  # pandas fails so on some of its own types, such as the bins of `cut`.
        problem = "has a column of a type that pandas cannot read back"
        raise InputError(path, f"{problem}; save such a column as text") from None
    arrow.default_memory_pool().release_unused()  # Arrow would keep twice the table's size.
    return frame


def read_batches(path: str, magic: bytes) -> Iterator[Any]:
    """The file a few rows at a time, within the same limit."""
    from pyarrow import ipc, parquet

    with Path(path).open("rb") as file:
        if magic == b"PAR1":
            texts = _measure_parquet(path)
            stored = parquet.ParquetFile(
                file, read_dictionary=texts, buffer_size=2**16, pre_buffer=False
            )
            batches = stored.iter_batches(2**14, use_threads=False)
        else:
            _measure_feather(path, magic)
            stored = ipc.open_file(file, options=ipc.IpcReadOptions(use_threads=False))
            batches = map(stored.get_batch, range(stored.num_record_batches))
        total = 0
        for batch in batches:
            _limit(path, [total := total + sum(map(_size, batch.columns))])
            yield batch


def _limit(path: str, sizes: Iterable[int]) -> None:
    total = 0
    for size in sizes:
        if (total := total + size) > MAX_BYTES:
            problem = f"unpacks past the limit of {MAX_BYTES >> 20} MB"
            raise InputError(path, f"{problem}; split or trim it")


def _measure_parquet(path: str) -> list[str]:
    """The columns to read as categories, so that a text that many rows repeat is held once."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [(g.column(n), c.length) for g in groups for n, c in enumerate(file.schema)]
        _limit(path, (max(c.num_values * max(w, 8), c.total_uncompressed_size) for c, w in chunks))
        texts = {c.path_in_schema for c, _ in chunks if c.physical_type == "BYTE_ARRAY"}
        # Texts that are stored as differences cannot be read as categories, so they are measured a
        # few rows at a time. No text is longer than the chunk that stores it.
        deltas = [c for c, _ in chunks if any(e.endswith("BYTE_ARRAY") for e in c.encodings)]
        if names := {chunk.path_in_schema for chunk in deltas}:
            rows = MAX_BYTES // max(chunk.total_uncompressed_size for chunk in deltas)
            _limit(path, (batch.nbytes for batch in file.iter_batches(rows, columns=names)))
    return sorted(texts - names)


def _measure_feather(path: str, magic: bytes) -> None:
    from pyarrow import ipc, memory_map

    _limit(path, [Path(path).stat().st_size])
    if magic == b"ARRO":  # The first version has no compression.
        with memory_map(path) as file:
            ipc.open_file(file)  # Raises if the file is cut short.
            file.seek(0)
            _limit(path, _buffer_sizes(file.read_buffer()))


def _buffer_sizes(file: Any) -> Iterator[int]:
    """The unpacked size of each buffer in a Feather file, which pyarrow does not tell.

    The field numbers are those of File.fbs and Message.fbs in the Arrow format.
    """

    def number(at: int, kind: str = "i") -> int:
        return int(struct.unpack_from(f"<{kind}", file, at)[0])

    def field(table: int, index: int) -> int:
        """Where a field of a FlatBuffers table points, or 0 if it is not set."""
        slots, slot = table - number(table), 4 + 2 * index
        offset = number(slots + slot, "H") if slot < number(slots, "H") else 0
        return offset and table + offset + number(table + offset)

    def items(vector: int, width: int) -> range:
        return range(vector + 4, vector + 4 + width * number(vector), width) if vector else range(0)

    footer = len(file) - 10 - number(len(file) - 10)
    for is_dictionary in (True, False):
        for block in items(field(footer + number(footer), 2 if is_dictionary else 3), 24):
            start = number(block, "q")
            body, message = start + number(block + 8), start + (8 if number(start) == -1 else 4)
            batch = field(message + number(message), 2)
            batch = field(batch, 1) if is_dictionary else batch
            for buffer in items(field(batch, 2), 16):
                size = number(buffer + 8, "q")
                # A compressed buffer starts with its unpacked size.
                is_packed = size and field(batch, 3)
                yield max(size, number(body + number(buffer, "q"), "q")) if is_packed else size


def _size(array: Any) -> int:
    """An array's bytes once each row has its own copy of its value. A cell counts at least 8."""
    from pyarrow import compute, types

    kind = array.type
    if types.is_struct(kind):
        size = sum(map(_size, array.flatten()))
    elif hasattr(array, "flatten"):  # A list or a map.
        size = _size(array.values)
    elif str(kind).endswith("_view"):  # Each cell is four numbers, and the first is its length.
        size = sum(memoryview(array.buffers()[1] or b"")[: 16 * len(array)].cast("i")[::4])
    elif types.is_dictionary(kind) and re.search("string|binary", str(kind)):
        lengths = compute.binary_length(array.dictionary.cast("large_binary"))
        size = compute.sum(lengths.take(array.indices), min_count=0).as_py()
    elif types.is_run_end_encoded(kind):
        runs = enumerate(pairwise([0, *array.run_ends.to_pylist()]))
        size = sum((end - start) * _size(array.values[n : n + 1]) for n, (start, end) in runs)
    else:
        size = array.nbytes
    return max(size, 8 * len(array))
