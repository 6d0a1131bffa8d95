"""When the rows of a series or a list of events happened, and when each became known."""

import re
from collections.abc import Collection, Mapping
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tradebrief.data.cells import read_times, with_clocks
from tradebrief.data.dating import as_known, is_later, known_from, time_fields
from tradebrief.data.errors import InputError
from tradebrief.data.tables import KEY, TIME_NAMES
from tradebrief.data.times import format_age, read_time
from tradebrief.data.values import plain
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.sections.readers import Rows

DAY = timedelta(days=1)
_ANY_DATE = re.compile(r"\s*\d+[/.-]\d+[/.-]\d")
_MARKET_ZONES = (
    "America/New_York America/Chicago America/Los_Angeles America/Sao_Paulo Europe/London "
    "Europe/Berlin Europe/Athens Europe/Moscow Africa/Johannesburg Asia/Dubai Asia/Kolkata "
    "Asia/Bangkok Asia/Shanghai Asia/Tokyo Australia/Sydney Pacific/Auckland"
)
_SATURDAY, _SUNDAY = 5, 6


class Stamp(NamedTuple):
    moment: datetime
    day: date | None
    """The day that starts at this moment, in its own zone or in UTC."""
    is_date: bool
    """Whether it names that day and no time in it."""
    in_utc: bool = False
    """Whether it was written in UTC, which hides the market's own zone."""

    def is_past(self, now: datetime) -> bool:
        """A date could mean any time of its day, so it is past only at the day's end."""
        return not is_later(known_from(self.moment.date()) if self.is_date else self.moment, now)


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
    if column is None:
        # Other columns may hold ids or row numbers, so take one only if it looks like a time.
        dating = [name for tier in time_fields(read.names)[::-1] for name in tier]
        dates = [name for name in read.names if name.lower().endswith(" date")]
        places = map(read.find, (*dating, *dates[:1], KEY))
        found = [at for at in places if at is not None and at != read.find("known_at")]
        timed = (at for at in found if _looks_timed(plain(read.rows[0][at])))
        column = next(timed, read.find(KEY) if needed else None)
    if column is None and needed:
        known = ", ".join(read.names[:30])
        raise InputError(read.place, f"has no time column among {known}; name one with time=")
    return column


def _looks_timed(value: object) -> bool:
    # A date that cannot be read is refused later, by its place.
    return as_known(value) is not None or bool(_ANY_DATE.match(str(value)))


def read_stamps(read: Rows, column: int | None) -> dict[int, Stamp]:
    """The time of each row that has one."""
    if column is None:
        return {}
    cells = [row[column] for row in read.rows]
    day, clock = read.find("date", "trade date"), read.find("time")
    if day is not None and clock is not None and column in (day, clock):
        days, clocks = ([row[at] for row in read.rows] for at in (day, clock))
        cells = with_clocks(days, clocks) or cells
    times = enumerate(read_times(cells, lambda row: read.cell_at(row, column)))
    values = {number: value for number, value in times if value is not None}
    # pandas reads a column of dates as midnights with no zone.
    dates = all(
        isinstance(cells[number], datetime) and _is_midnight(value) and not cells[number].tzinfo
        for number, value in values.items()
    )
    stamps = {}
    for number, value in values.items():
        moment = read_time(value, read.place)
        if isinstance(value, datetime):
            starts = next((clock.date() for clock in (value, moment) if _is_midnight(clock)), None)
            stamps[number] = Stamp(moment, starts, dates, value.utcoffset() == timedelta())
        else:
            stamps[number] = Stamp(moment, value, is_date=True)
    return stamps


def _is_midnight(value: date) -> bool:
    return isinstance(value, datetime) and value.time() == time()


def whole_days(stamps: Mapping[int, Stamp], *, bars: bool) -> dict[int, date]:
    """The day that each row stands for, if this is a series of days.

    Vendors stamp a daily bar with its market's midnight, and often write that in UTC: 05:00Z in
    New York's winter. One such time proves nothing, unless the row is known to be a bar.
    """
    days = {number: stamp.day for number, stamp in stamps.items() if stamp.day}
    if len(days) >= 0.75 * len(stamps):  # A download may end in a live quote.
        return days
    moments = sorted({stamp.moment for stamp in stamps.values()})
    if all(stamp.in_utc for stamp in stamps.values()) and (bars or len(moments) > 1):
        for zone in map(ZoneInfo, _MARKET_ZONES.split()):
            if _are_midnights(moments, zone):
                local = {n: stamp.moment.astimezone(zone) for n, stamp in stamps.items()}
                return {n: moment.date() for n, moment in local.items() if _is_midnight(moment)}
    return {number: stamp.day for number, stamp in stamps.items() if stamp.day and stamp.is_date}


def _are_midnights(moments: Collection[datetime], zone: ZoneInfo) -> bool:
    local = [moment.astimezone(zone) for moment in moments if 1 < moment.year < 9999]
    weekdays = {moment.weekday() for moment in local if _is_midnight(moment)}
    # Tell closing times from midnights. New York's close is midnight in Moscow, but read that way
    # the market would trade on Saturdays.
    closes = _SATURDAY in weekdays and _SUNDAY not in weekdays and len(weekdays) > 2
    return not closes and sum(map(_is_midnight, local)) >= 0.75 * len(moments)


def unknown(kind: str, later: int, undated: int, pointer: str) -> list[Omission]:
    return [
        Omission(later, f"{kind} not yet known", pointer),
        Omission(undated, f"{kind} without a time", pointer),
    ]
