"""Dating the rows of a table that is not a list of records."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from numbers import Real
from typing import Any

from tradebrief.data.dating import as_known, is_later, known_at, time_fields
from tradebrief.data.values import Gapped, entries_of, fields_of

TIME_COLUMNS = frozenset(("index", "dates", "times", "timestamps"))
"""Names that a column of times has, beside those that date a record."""

# Under such keys a large number is a price and a date is an expiry, so neither dates a record.
_NOT_A_SERIES = re.compile(r"bids|asks|expir|chain|maturit", re.IGNORECASE)
_LAST_UNNAMED_YEAR = 2040  # A bare number that would be later is more likely an amount.


def may_be_series(name: str) -> bool:
    """Whether what stands under this key may be keyed by time, or be rows that start with one."""
    return not _NOT_A_SERIES.search(name)


def unnamed_time(value: object) -> datetime | None:
    """When a row was known, from a key or a first cell that nothing names as a time."""
    known = as_known(value)
    is_amount = isinstance(value, Real) and known is not None and known.year >= _LAST_UNNAMED_YEAR
    return None if is_amount else known


def later_rows(table: Mapping[Any, Any], now: datetime | None) -> tuple[set[Any], int]:
    """Of an object of columns, the rows that were not known yet, and how many rows it has."""
    names = [name for tier in time_fields(table) for name in tier]
    columns = {name: cells for name in names if (cells := _cells(table[name]))}
    if not columns:
        name = min(TIME_COLUMNS.intersection(table), default=None)
        columns = {"time": _cells(table[name])} if name else {}
    rows = next(iter(columns.values()), {})
    times = (
        (row, known_at({name: cells.get(row) for name, cells in columns.items()})) for row in rows
    )
    return {row for row, known in times if is_later(known, now)}, len(rows)


def without_rows(table: Mapping[Any, Any], rows: set[Any], size: int) -> dict[Any, Any]:
    """An object of columns of `size` cells, less these rows. Columns may be grouped."""

    def kept(name: object, cells: Any) -> Any:
        if (by_row := fields_of(cells)) is not None:
            return without_rows(by_row, rows, size)
        listed: Sequence[Any] = entries_of(cells) or ()
        if len(listed) != size or name == "columns":
            return cells
        return Gapped({row: cell for row, cell in enumerate(listed) if row not in rows})

    return {name: kept(name, cells) for name, cells in table.items() if name not in rows}


def _cells(column: object) -> Mapping[Any, Any]:
    if isinstance(column, str | int | float | None):
        return {}
    return fields_of(column) or dict(enumerate(entries_of(column) or ()))
