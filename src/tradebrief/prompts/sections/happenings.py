"""When each dated item happened and became known, by the one rule in `data.dating`."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from typing import Any, NamedTuple

from tradebrief.data import dating
from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.times import is_bare_date
from tradebrief.data.values import plain
from tradebrief.prompts.sections.readers import Rows
from tradebrief.prompts.sections.timeline import DAY, read_stamps, time_column


class Happening(NamedTuple):
    known: datetime
    moment: datetime
    """When it happened or will. For a bare date, the start of that day."""
    shown: date
    """The moment, or the bare date."""
    columns: frozenset[int]
    """The columns that `shown` was read from."""


def read_happenings(
    read: Rows, happened: str | None, learnt: str | None, *, needed: bool
) -> dict[int, Happening]:
    """The times of each row that has any. The caller may name the column of either."""
    told = read.find("known_at") if learnt is None else read.require(learnt)
    tiers = () if happened else dating.time_fields(read.names)
    found = {name: read.names.index(name) for tier in tiers for name in tier}
    found = {name: column for name, column in found.items() if column != told}
    cells = {name: _times(read, column, strict=False) for name, column in found.items()}
    if not any(dating.known_at(row) for row in _rows(cells, len(read.rows))):
        # No time could be read. Read the time column strictly, to raise an error that says why.
        clock = time_column(read, happened, needed=needed and told is None)
        found = {} if clock is None else {"time": clock}
        cells = {name: _times(read, column, strict=True) for name, column in found.items()}
    if told is not None:
        found["known_at"], cells["known_at"] = told, _times(read, told, strict=True)
    happenings = {}
    for number, row in enumerate(_rows(cells, len(read.rows))):
        if (known := dating.known_at(row)) is None:
            for name, value in row.items():
                if not isinstance(value, bool):  # Such as `published: true`.
                    place = child(child(read.place, read.key(number)), name)
                    problem = f"{str(value)[:40]!r} is not a time; write it as in 2024-01-31T09:30Z"
                    raise InputError(place, problem)
            continue
        # Prefer the time of the event itself to that of its publication. `time_fields` lists those
        # last.
        own, moment = row, known
        for tier in dating.time_fields(row)[1:]:
            if at := dating.known_at(part := {name: row[name] for name in tier}):
                own, moment = part, at
        is_day = moment.time() == time() and all(map(_names_a_day, own.values()))
        moment -= is_day * DAY
        columns = frozenset(found[name] for name in (*own, "known_at") if name in found)
        happenings[number] = Happening(known, moment, moment.date() if is_day else moment, columns)
    return happenings


def _times(read: Rows, column: int, *, strict: bool) -> dict[int, Any]:
    """A column's times and dates, or else its cells, which `dating` reads in more spellings."""
    try:
        stamps = read_stamps(read, column)
    except InputError:
        if strict:
            raise
        cells = enumerate(plain(row[column]) for row in read.rows)
        return {number: cell for number, cell in cells if cell not in (None, "")}
    return {number: at.day if at.is_date else at.moment for number, at in stamps.items()}


def _rows(cells: Mapping[str, Mapping[int, Any]], count: int) -> Iterator[dict[str, Any]]:
    for number in range(count):
        yield {name: column[number] for name, column in cells.items() if number in column}


def _names_a_day(value: object) -> bool:
    is_written = isinstance(value, str) and ":" not in value and not value.isdigit()
    return is_written or is_bare_date(value)
