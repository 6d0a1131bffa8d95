"""Choosing the rows of a long file that the last state needs, from a skim of all of them."""

import math
import os
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from tradebrief.backtest.candles.reading import Skipped, Source, Tail, spelling_of
from tradebrief.backtest.layout import Layout
from tradebrief.data.excerpts import open_long
from tradebrief.data.table import Table, names_instruments
from tradebrief.data.tables import magic_of
from tradebrief.desk.bars.columns import PRICES, VALUES, is_header, own_columns
from tradebrief.desk.bars.history import DAY, Seconds
from tradebrief.desk.bars.sheets import columns_of, is_headed, read_sheets
from tradebrief.desk.bars.timeframe import TAIL

_FIRST_ROWS = 5_000  # The columns and the symbol in a file's name are worked out from these.
_DAYS = 32  # Enough for the 15 sessions of the daily ATR, with weekends and holidays.
_SLACK = 2 * DAY  # The skim knows no zone, and a split may show a day after it is declared.
_ONES = bytes.maketrans(b"023456789", b"1" * 9)

_Candles = tuple["array[int]", "array[int]"]  # Rows, and their times in milliseconds.


class _Need(NamedTuple):
    spans: Collection[int]
    bars: int
    end: int


def read_tails(
    sources: Sequence[tuple[str | None, Source]],
    spans: Collection[int],
    warmup: int,
    end: datetime | None,
    layout: Layout,
) -> list[tuple[str | None, Source | Tail]]:
    """The sources with each long file cut down, or nothing if none can be."""
    paths = {
        n: os.fspath(s) for n, (_, s) in enumerate(sources) if isinstance(s, str | os.PathLike)
    }
    if not all(map(magic_of, paths.values())):  # A pipe could not be read again.
        return []
    now = datetime.now(UTC)
    need = _Need(spans, max(2 * TAIL, warmup) + 2, int(min(end or now, now).timestamp()))
    tails = {n: tail for n, path in paths.items() if (tail := _tail(path, need, layout))}
    return [(name, tails.get(n, s)) for n, (name, s) in enumerate(sources) if tails]


def _tail(path: str, need: _Need, layout: Layout) -> Tail | None:
    try:
        file = open_long(path, is_header)
        found = columns_of(file.head)
        time = found["time" if "time" in found else "end"]
        keep, symbols = _skim(file.blocks(time), file.head, found, time)
        skipped = {n: s for n in list(symbols) if (s := _choose(n, symbols.pop(n), need, keep))}
        pa.default_memory_pool().release_unused()
        if keep.mean() > 0.5:  # Picking so many rows takes more memory than reading them all.
            return None
        [sheet] = read_sheets(table := file.only(keep), path, spelling_of(layout))
    except (ValueError, LookupError, TypeError, OSError, pa.ArrowException):
        return None  # If the file is at fault, reading it whole names the cause.
    agree = columns_of(table) == found and skipped.keys() <= sheet.symbols.keys()
    return Tail(sheet, skipped) if agree else None


def _skim(
    blocks: Iterable[list[Any]], head: Table, found: dict[str, int], time: int
) -> tuple[NDArray[np.bool_], dict[str, _Candles]]:
    """The rows to read whatever their age, and each symbol's candles."""
    if "clock" in found or any(len(label) > 1 for label in head.labels):
        raise ValueError("a row is not one candle with one time")
    own = own_columns(head.names, found) if is_headed(head.names) else []
    typed = [*own, *(found[name] for name in (*VALUES, "split") if name in found)]
    symbols = defaultdict[str, _Candles](lambda: (array("I"), array("q")))
    keep, first = bytearray(), _FIRST_ROWS
    for block in blocks:
        times, shapes = _milliseconds(block[time]), {at: _shapes(block[at]) for at in typed}
        # Outside the years 1979 to 2191, a number may be no epoch but a date such as 20240131.
        dated = (times > 3e11) & (times < 7e12)
        usual = np.all([dated, *(shapes[found[name]] > 0 for name in PRICES)], axis=0)
        # One cell can settle a decimal mark, make a column text or name another instrument.
        tags = (block[at].to_pandas() for at in own if names_instruments(head.names[at]))
        kept = ~np.all([usual, *(pd.Index(c).duplicated() for c in (*shapes.values(), *tags))], 0)
        rows = np.flatnonzero(usual)
        kept[rows[:first]], first = True, max(first - len(rows), 0)
        groups: dict[Any, Any] = {"": slice(None)}
        if "symbol" in found:
            names = block[found["symbol"]].take(rows).cast("string").fill_null("").to_pandas()
            groups = names.groupby(names).indices
        for name, at in groups.items():
            symbols[name][0].frombytes((len(keep) + rows[at]).astype("I").tobytes())
            symbols[name][1].frombytes(times[rows[at]].astype("q").tobytes())
        keep += kept.tobytes()
    return np.frombuffer(keep, bool), symbols


def _milliseconds(cells: Any) -> Any:
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return np.asarray(cells.cast(pa.timestamp("ns")).cast("int64").fill_null(0)) // 10**6
    times = np.asarray(cells, float)
    return np.round(times * 1000.0 ** (1 - np.digitize(times, [1e11, 1e14, 1e17])))


def _shapes(cells: Any) -> Any:
    """A code for how each cell is written: `12.5` and `34.0` get the same, and `1,5` another.

    It is above 0 for a cell that holds a digit.
    """
    if "string" not in str(cells.type):
        return (
            np.isfinite(cells) if pa.types.is_floating(cells.type) else np.array(cells.is_valid())
        )
    cells = cells.cast("string").fill_null("\0")
    _, ends, text = cells.buffers()
    ones = pa.py_buffer(text.to_pybytes().translate(_ONES))
    shapes = pa.StringArray.from_buffers(
        len(cells), ends, ones, offset=cells.offset
    ).dictionary_encode()
    signs = np.where(compute.match_substring(shapes.dictionary, "1"), 1, -1)[shapes.indices]
    # A leading zero makes 007 a code, and shows the decimal mark in 0,125.
    zeros = compute.starts_with(compute.ascii_ltrim(cells, "+- "), "0")
    return signs * (2 * np.asarray(shapes.indices) + np.asarray(zeros) + 1)


def _choose(name: str, candles: _Candles, need: _Need, keep: NDArray[np.bool_]) -> Skipped | None:
    """Keep a symbol's first days, which show when a day starts, and its last bars."""
    rows, given = map(np.asarray, candles)
    if not len(times := np.sort(given)):
        return None
    if not name and np.count_nonzero(times[1:] > times[:-1]) < 0.75 * len(keep):
        raise ValueError("so many rows share a time that a column may tell instruments apart")
    stop, later = times[:-1].searchsorted([need.end * 1000, (need.end + _SLACK) * 1000]).tolist()
    start = min(_back(times, stop, span, need.bars) for span in need.spans)
    since, week = times[_back(times, start, DAY, _DAYS)], times[0] + (7 * DAY + _SLACK) * 1000
    keep[rows[(given <= week) | ((since <= given) & (given <= times[later]))]] = True
    keep[rows[[0, -1]]] = True  # These show which way the rows run.
    times -= times[0]
    step = np.gcd.reduce(times[:-1])  # The newest row may be a quote within a candle.
    until = since / 1000 + _SLACK if since > week else -math.inf
    return None if keep[rows].all() else Skipped(until, step)


def _back(times: Seconds, stop: int, span: int, bars: int) -> int:
    """The place of the candle that starts this many bars before `stop`."""
    while stop and (bars := bars - 1) >= 0:
        stop = int(times.searchsorted(times[stop - 1] - times[stop - 1] % (span * 1000)))
    return stop
