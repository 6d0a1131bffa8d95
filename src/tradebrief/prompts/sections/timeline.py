"""When the rows of a series or a list of events happened, and when each became known."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.tables import KEY, TIME_NAMES
from tradebrief.data.times import LEAST_EPOCH, format_age, is_bare_date, read_time
from tradebrief.data.values import plain
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.sections.readers import Rows

DAY = timedelta(days=1)
_ANY_DATE = re.compile(r"\s*\d+[/.-]\d+[/.-]\d")
_MIDNIGHT = re.compile(r"\s*(\d{4}[/.-]\d\d?[/.-]\d\d?)[T ]00:00(?::00(?:\.0+)?)?(?![:.\d])")


class Stamp(NamedTuple):
    moment: datetime
    day: date | None
    """The day that starts at this moment, in its own zone or in UTC."""
    is_date: bool
    """Whether it names that day and no time in it."""

    def is_past(self, now: datetime) -> bool:
        """A date could mean any time of its day, so it is past only at the day's end."""
        return now - self.moment >= self.is_date * DAY


def relative(moment: datetime, now: datetime) -> str:
    """Such as `2h ago` or `in 3d`."""
    age = format_age(now - moment)
    return "just now" if age == "0m" else f"{age} ago" if moment < now else f"in {age}"


def require_span(span: object, place: str) -> None:
    if not isinstance(span, timedelta):
        raise InputError(place, f"give a timedelta, such as timedelta(hours=1), not {span!r}")


def time_column(read: Rows, name: str | None, *, needed: bool) -> int | None:
    if name is not None:
        return read.require(name)
    column = read.find(*TIME_NAMES)
    if column is None and (key := read.find(KEY)) is not None:
        # Keys may as well be ids or row numbers.
        column = key if needed or _looks_timed(plain(read.rows[0][key])) else None
    if column is None and needed:
        known = ", ".join(read.names[:30])
        raise InputError(read.place, f"has no time column among {known}; name one with time=")
    return column


def _looks_timed(value: object) -> bool:
    try:
        return bool(_read_time(value))
    except InputError:
        return bool(_ANY_DATE.match(str(value)))  # It is refused later, by its place.


def read_stamps(read: Rows, column: int | None) -> dict[int, Stamp]:
    """The time of each row that has one."""
    if column is None:
        return {}
    cells = enumerate(plain(row[column]) for row in read.rows)
    values = {number: value for number, value in cells if value not in (None, "")}
    # pandas reads a column of dates as midnights with no zone.
    dates = all(
        isinstance(value, datetime) and not value.tzinfo and value.time() == time()
        for value in values.values()
    )
    stamps = {}
    for number, value in values.items():
        try:
            moment = _read_time(value)
        except InputError as error:
            place = child(child(read.place, read.key(number)), read.names[column])
            raise InputError(place, error.problem) from None
        stamps[number] = Stamp(moment, _day_starting(value, moment), dates or is_bare_date(value))
    return stamps


def _day_starting(value: object, moment: datetime) -> date | None:
    """Daily bars are often stamped with the exchange's midnight, which is no midnight in UTC."""
    if isinstance(value, str) and (found := _MIDNIGHT.match(value)):
        return read_time(found[1]).date()
    clocks = (value, moment) if isinstance(value, datetime) else (moment,)
    return next((clock.date() for clock in clocks if clock.time() == time()), None)


def _read_time(value: object) -> datetime:
    if isinstance(value, int | float) and abs(value) < LEAST_EPOCH and not is_bare_date(value):
        # A spreadsheet's day number, a year or a step count would pass for a moment in 1970.
        raise InputError("", f"{value!r} is too small for a time; write it as in 2024-01-31")
    return read_time(value)


def unknown(kind: str, later: int, undated: int, pointer: str) -> list[Omission]:
    return [
        Omission(later, f"{kind} not yet known", pointer),
        Omission(undated, f"{kind} without a time", pointer),
    ]
