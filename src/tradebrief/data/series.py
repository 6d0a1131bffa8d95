"""Dating the rows of a table that is not a list of records."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from numbers import Real
from typing import Any

from tradebrief.data.dating import as_known, is_later, is_own_time, known_at, time_fields
from tradebrief.data.values import Gapped, entries_of, fields_of, numbered

TIME_COLUMNS = frozenset(("index", "dates", "times", "timestamps"))
"""Names that a column of times has, beside those that date a record."""

# Under such keys a large number is a price and a date is an expiry, so neither dates a record.
_NOT_A_SERIES = re.compile(r"bids|asks|expir|chain|maturit", re.IGNORECASE)
_AN_END = re.compile(r"as.?of|close", re.IGNORECASE)
_MIDNIGHT = re.compile(r"\d[T ]00:00(?::00(?:\.0+)?)?(?:Z|[+-][\d:]+)?$")
_DAY = timedelta(days=1)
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
    late = {row for row, known in times if is_later(known, now)}
    is_open = len(columns) == 1 and _is_opening(*columns)
    return late.union(in_an_open_day(rows, now) if is_open else ()), len(rows)


def in_an_open_day(stamps: Mapping[Any, object], now: datetime | None) -> list[Any]:
    """Of rows that are all stamped at midnight, as pandas writes dates, those of an open day."""
    times = {row: as_known(stamp) for row, stamp in stamps.items()}
    begun = {row: at for row, at in times.items() if at and not is_later(at, now)}
    if len({*begun.values()}) < 2 or not all(_is_midnight(stamps[row]) for row in begun):
        return []
    return [row for row, at in begun.items() if now and now - at < _DAY]


def day_stamps(entries: Sequence[Any]) -> dict[int, object]:
    """The time of each record or row by its place, if the first or the last is at midnight."""
    if not (_is_midnight(_stamp(entries[0])) or _is_midnight(_stamp(entries[-1]))):
        return {}
    return {place: _stamp(entry) for place, entry in numbered(entries)}


def _stamp(entry: object) -> object:
    if type(entry) is not dict:
        return entry[0] if isinstance(entry, list | tuple) and len(entry) > 1 else None
    name = _opening_field(time_fields(entry))
    return None if name is None else entry.get(name)


@lru_cache(maxsize=256)
def _opening_field(tiers: tuple[tuple[Any, ...], ...]) -> object:
    names = [name for tier in tiers for name in tier] or ["index"]
    return names[0] if len(names) == 1 and _is_opening(names[0]) else None


def _is_opening(name: object) -> bool:
    """Whether a time of this name may be the start of what its row measures."""
    return name == "index" or (is_own_time(name) and not _AN_END.search(str(name)))


def _is_midnight(stamp: object) -> bool:
    return isinstance(stamp, (str, datetime)) and bool(_MIDNIGHT.search(str(stamp)))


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
