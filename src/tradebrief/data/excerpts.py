"""A long file in blocks of Arrow columns, and chosen rows of it as a table. Neither holds it whole.

A file that cannot be read this way raises ValueError, OSError or one of Arrow's errors.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from tradebrief.data import arrow
from tradebrief.data.delimited import IsHeader
from tradebrief.data.files import MAX_BYTES
from tradebrief.data.table import Table
from tradebrief.data.tables import magic_of, read_tables

_HEAD_LINES = 1_000
_SHORT_BYTES = 2**18


class _Text:
    def __init__(self, path: str, is_header: IsHeader) -> None:
        self._path, self._is_header = path, is_header
        with Path(path).open(encoding="utf-8") as file:
            self.head = self._table(islice(file, _HEAD_LINES))

    def blocks(self, time: int) -> Iterator[list[Any]]:
        """Every line from the first row on. Arrow types the `time` column, and the rest is text."""
        names = [str(at) for at in range(len(self.head.labels))]
        texts = {name: pa.string() for name in names if name != names[time]}
        skip, mark = self.head.lines[0] - 1, self.head.separator
        read = csv.ReadOptions(block_size=2**18, skip_rows=skip, column_names=names)
        parse = csv.ParseOptions(delimiter=mark, newlines_in_values=True, ignore_empty_lines=False)
        convert = csv.ConvertOptions(column_types=texts)
        with csv.open_csv(self._path, read, parse, convert, pa.system_memory_pool()) as reader:
            yield from (batch.columns for batch in reader)

    def only(self, rows: NDArray[np.bool_]) -> Table:
        keep = np.r_[np.ones(self.head.lines[0] - 1, bool), rows]
        # The counts differ if a cell holds a line break, or if the file has grown meanwhile.
        with Path(self._path).open(encoding="utf-8") as file:
            table = self._table(line for line, k in zip(file, keep.tobytes(), strict=True) if k)
        return table._replace(lines=(np.flatnonzero(keep)[np.array(table.lines) - 1] + 1).tolist())

    def _table(self, lines: Iterable[str]) -> Table:
        [table] = read_tables("".join(lines), self._path, self._is_header)
        return table


class _Stored:
    def __init__(self, path: str) -> None:
        self._path = path
        [first] = islice(self._batches(), 1)
        self.head = self._table(first)
        # pandas stores an index of even steps as a range, which fits no part of the rows.
        indexes = (first.schema.pandas_metadata or {}).get("index_columns", ())
        if any(isinstance(i, dict) and (i["name"] is not None or i["start"]) for i in indexes):
            raise ValueError("the index is not stored with the rows")

    def blocks(self, time: int) -> Iterator[list[Any]]:
        for table in map(self._table, self._batches()):
            if table.labels != self.head.labels:
                raise ValueError("the index is a column in only some rows")
            yield [pa.chunked_array(pa.array(cells)).combine_chunks() for cells in table.columns]

    def only(self, rows: NDArray[np.bool_]) -> Table:
        parts, rest = [], rows
        for batch in self._batches():
            parts.append(batch.filter(rest[: len(batch)]))
            rest = rest[len(batch) :]
        table = self._table(pa.Table.from_batches(parts))
        return table._replace(lines=(np.flatnonzero(rows) + 1).tolist())

    def _batches(self) -> Iterator[Any]:
        return arrow.read_batches(self._path, magic_of(self._path))

    def _table(self, rows: Any) -> Table:
        frame = rows.to_pandas(pa.system_memory_pool(), use_threads=False)
        return read_tables(frame, self._path)[0]


def open_long(path: str, is_header: IsHeader) -> _Text | _Stored:
    """The file's `head`, its `blocks`, and `only` the rows that a mask over those blocks keeps."""
    if not _SHORT_BYTES < Path(path).stat().st_size <= MAX_BYTES:
        raise ValueError("the file is short, or over the size limit")
    return _Stored(path) if magic_of(path) in arrow.MAGIC else _Text(path, is_header)
