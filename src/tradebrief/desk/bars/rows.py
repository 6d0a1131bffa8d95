"""Bars as a desk holds them: JSON-ready rows, stamped at the open."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from typing import Any

from tradebrief.data.cells import Spelling
from tradebrief.data.errors import InputError
from tradebrief.desk.bars.columns import VALUES
from tradebrief.desk.bars.sheets import Sheet, read_sheets, usual_gap
from tradebrief.desk.bars.spans import moment_of

Row = dict[str, Any]


def read_bars(raw: object, pointer: str) -> tuple[Row, ...]:
    """One market's bars from a DataFrame, dicts, lists or CSV, in the order given.

    A row has `time`, `open`, `high`, `low`, `close` and `volume`, then `split` on the day of one,
    then the user's own columns. What is missing is None.
    """
    found = bars_by_symbol(raw, pointer, Spelling())
    if len(found) > 1:
        names = ", ".join(list(found)[:5])
        raise InputError(pointer, f"holds bars of several symbols ({names}); give each its market")
    return next(iter(found.values()), ())


def bars_by_symbol(
    raw: object, pointer: str, spelling: Spelling, zone: tzinfo = UTC
) -> dict[str, tuple[Row, ...]]:
    """`read_bars` for a table that may hold several symbols. One that names none is under ''."""
    found: dict[str, tuple[Row, ...]] = {}
    for sheet in read_sheets(raw, pointer, spelling):
        for symbol, rows in sheet.symbols.items():
            found[symbol] = (*found.get(symbol, ()), *_rows(sheet, rows, zone))
    if not found and isinstance(raw, str | bytes) and raw.strip():
        raise InputError(
            pointer, "holds no bars; expected the columns time, open, high, low, close"
        )
    return found


def _rows(sheet: Sheet, rows: Sequence[int], zone: tzinfo) -> Iterator[Row]:
    span = usual_gap(sheet.times[row] for row in rows) if sheet.at_close else 0
    if span is None:
        raise InputError(sheet.table.place, "has one bar, stamped at its close; give its open time")
    columns, splits = [(name, sheet.values[name]) for name in VALUES], sheet.values["split"]
    seen: set[float] = set()
    for row in rows:
        if math.isnan(time := sheet.times[row]):
            continue
        moment = moment_of(time - span)
        if zone is not UTC and sheet.local[row]:
            # The hour that repeats in autumn can be told apart only by the order of the rows.
            moment = moment.replace(tzinfo=zone, fold=time in seen).astimezone(UTC)
            seen.add(time)
        bar: Row = {"time": moment.isoformat()}
        for name, column in columns:
            bar[name] = column[row] if math.isfinite(column[row]) else None
        if 0 < splits[row] < math.inf and splits[row] != 1:
            bar["split"] = splits[row]
        for name, cells in sheet.own.items():
            bar[name] = cells[row]
        yield bar
