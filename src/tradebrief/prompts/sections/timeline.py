"""Series and dated items: only what was known by the decision time, the newest last to go."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import pairwise
from typing import Any, Literal, Unpack

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.numbers import format_number
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.sections.plain import is_number, plain
from tradebrief.prompts.sections.readers import KEY, TIME_NAMES, Rows, read_rows
from tradebrief.prompts.sections.rows import choose_columns, header_of, printer, row_items
from tradebrief.prompts.text import cell, clip, fence
from tradebrief.prompts.times import format_age, read_time
from tradebrief.prompts.values import scalar, summarize

_DAY = timedelta(days=1)
_MIDNIGHT = time()
_LONGEST_CLOSURE = timedelta(days=4)
_LEAST_EPOCH = 100_000_000
_DATE_ONLY = re.compile(r"\s*(\d{4}[/.-]\d{1,2}[/.-]\d{1,2}|\d{8})\s*")
_SUMMARIZED_COLUMNS = 6
_HEADLINES = ("headline", "title", "event", "subject")
_BODIES = ("body", "text", "content", "summary", "description", "message", "value")
_BODY_LIMITS = (4_000, 1_200, 300)
_HEADLINE_BYTES = 200
_DETAILED = 3
"""So many of the newest items never shrink to a bare headline."""


def series(
    name: str,
    data: object,
    *,
    now: object = None,
    time: str | None = None,
    known_after: timedelta | None = None,
    stale_after: timedelta | None = None,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
    **options: Unpack[Options],
) -> Section:
    """Rows in time order, such as candles. Older rows give way to a summary of the whole.

    A row is known `known_after` its time: give the bar's length where times are bar openings. The
    default is no delay, or a day where the times are all dates. Rows unknown at `now` are
    withheld, and the newest is called stale when it is older than the gaps in the series explain.
    """
    pointer = pointer_of(name, options)
    read = read_rows(data, pointer or name, columns)
    if not read.rows:
        return section_of(name, [], options)
    chosen = choose_columns(read, columns)
    clock = _time_column(read, time, needed=now is not None)
    known, header = list(range(len(read.rows))), header_of(read, chosen)
    times, withheld = _times(read, clock), []
    daily = all(moment.time() == _MIDNIGHT for moment in times.values())
    if clock is not None:
        known = sorted(times, key=times.__getitem__)
        if now is not None:
            delay = daily * _DAY if known_after is None else known_after
            moment = read_time(now, "now")
            known = [number for number in known if moment - times[number] >= delay]
            age = _age([times[number] for number in known], moment, delay, stale_after)
            header = f"{age}\n{header}"
        withheld = _withheld("rows", len(times) - len(known), len(read.rows) - len(times), pointer)
    summary = _summary(read, known, [column for column in chosen if column != clock], digits)
    newest = known[::-1][: most_items(options)]
    if clock is not None and known:
        stamps = {n: times[n].date() if daily else times[n] for n in (known[0], known[-1], *newest)}
        read = _with_column(read, clock, stamps)
        summary = f" from {scalar(stamps[known[0]])} to {scalar(stamps[known[-1]])}{summary}"
    return section_of(
        name,
        row_items(read, newest, chosen, pointer, digits, backwards=True),
        options,
        total=len(known),
        header=header,
        kind="rows",
        counted=True,
        contiguous=True,
        tail=lambda shown: f"All {len(known)} rows{summary}." if shown else "None is shown.",
        withheld=withheld,
    )


def dated(
    name: str,
    data: object,
    *,
    now: object,
    time: str | None = None,
    known_at: str | None = None,
    undated: Literal["omit", "show"] = "omit",
    **options: Unpack[Options],
) -> Section:
    """News and other events, nearest to `now` first. Bodies shorten to headlines before any drops.

    An item is known at its `known_at`, or else when it happened; a bare date counts as the end
    of that day. One with neither time could be from the future, so it is withheld by default.
    """
    pointer, moment = pointer_of(name, options), read_time(now, "now")
    if undated not in ("omit", "show"):
        raise InputError("undated", f"give 'omit' or 'show', not {undated!r}")
    read = read_rows(data, pointer or name)
    if not read.rows:
        return section_of(name, [], options)
    learnt = read.find("known_at") if known_at is None else read.require(known_at)
    clock = _time_column(read, time, needed=learnt is None and undated == "omit")
    happened, told = _times(read, clock), _times(read, learnt)
    times = told | happened

    def is_known(number: int) -> bool:
        column, when = (learnt, told[number]) if number in told else (clock, happened[number])
        return moment - when >= _is_date(read.rows[number][column or 0]) * _DAY

    known = sorted(filter(is_known, times), key=lambda n: (abs(moment - times[n]), n))
    timeless = [number for number in range(len(read.rows)) if number not in times]
    hidden = len(timeless) if undated == "omit" else 0
    withheld = _withheld("items", len(times) - len(known), hidden, pointer)
    ranked = known if hidden else known + timeless
    items = []
    for rank, number in enumerate(ranked[: most_items(options)]):
        stamp = "undated"
        if number in times:
            day = _is_date(read.rows[number][(clock if number in happened else learnt) or 0])
            when = times[number]
            stamp = f"{scalar(when.date() if day else when)} ({relative(when, moment)})"
        place = child(pointer, read.key(number))
        items.append(_story(read, number, stamp, (clock, learnt), place, rank < _DETAILED))
    return section_of(
        name, items, options, total=len(ranked), counted=True, contiguous=True, withheld=withheld
    )


def relative(moment: datetime, now: datetime) -> str:
    """Such as `2h ago` or `in 3d`."""
    age = format_age(now - moment)
    return "just now" if age == "0m" else f"{age} ago" if moment < now else f"in {age}"


def _time_column(read: Rows, name: str | None, *, needed: bool) -> int | None:
    if name is not None:
        return read.require(name)
    column = read.find(*TIME_NAMES, KEY)
    if column is None and needed:
        known = ", ".join(read.names[:30])
        raise InputError(read.place, f"has no time column among {known}; name one with time=")
    return column


def _times(read: Rows, column: int | None) -> dict[int, datetime]:
    """The time of each row that has one."""
    times = {}
    for number, row in enumerate(read.rows):
        if column is not None and (value := plain(row[column])) not in (None, ""):
            try:
                times[number] = _read_time(value)
            except InputError as error:
                place = child(child(read.place, read.key(number)), read.names[column])
                raise InputError(place, error.problem) from None
    return times


def _read_time(value: object) -> datetime:
    if _is_date(value):
        return read_time(str(value))
    if isinstance(value, int | float) and abs(value) < _LEAST_EPOCH:
        # A spreadsheet's day number, a year or a step count would pass for a moment in 1970.
        raise InputError("", f"{value!r} is too small for a time; write it as in 2024-01-31")
    return read_time(value)


def _is_date(value: object) -> bool:
    """Whether `value` names a day and no time in it. 20240131 is a date, not seconds since 1970."""
    if isinstance(value, date):
        return not isinstance(value, datetime)
    if isinstance(value, int):
        return 19_000_101 <= value <= 21_991_231
    return isinstance(value, str) and bool(_DATE_ONLY.fullmatch(value))


def _withheld(kind: str, later: int, undated: int, pointer: str) -> list[Omission]:
    return [
        Omission(later, f"{kind} not yet known", pointer),
        Omission(undated, f"{kind} without a time", pointer),
    ]


def _with_column(read: Rows, column: int, values: dict[int, Any]) -> Rows:
    rows = list(read.rows)
    for number, value in values.items():
        rows[number] = [*rows[number][:column], value, *rows[number][column + 1 :]]
    return read._replace(rows=rows)


def _age(
    times: Sequence[datetime], now: datetime, delay: timedelta, allowed: timedelta | None
) -> str:
    if not times:
        return ""
    age = now - times[-1] - delay
    gaps = sorted(later - earlier for earlier, later in pairwise(times) if later > earlier)
    if allowed is None and gaps:
        # A gap that the series has had before, such as a weekend, is a closed market.
        step = gaps[len(gaps) // 2]
        allowed = step + max(step, min(gaps[-1], _LONGEST_CLOSURE))
    stale = ": stale" if allowed is not None and age > allowed else ""
    return f"The last row is {format_age(age)} old{stale}."


def _summary(read: Rows, known: Sequence[int], columns: Sequence[int], digits: int | None) -> str:
    """First, last, least and most of the numeric columns, since models aggregate badly."""
    parts: list[str] = []
    for column in columns:
        if len(parts) == _SUMMARIZED_COLUMNS:
            break
        cells = (plain(read.rows[number][column]) for number in known)
        values = [value for value in cells if is_number(value)]
        if not values:
            continue
        marks = [values[0], values[-1], min(values), max(values)]
        show = printer(marks, digits)
        first, last, low, high = map(show, marks)
        change = 100 * (marks[1] / marks[0] - 1) if marks[2] > 0 else math.nan
        percent = (
            f" ({'+' * (change > 0)}{format_number(change)}%)" if math.isfinite(change) else ""
        )
        parts.append(
            f"{cell(read.names[column])} {first} to {last}{percent}, min {low}, max {high}"
        )
    return ": " + "; ".join(parts) if parts else ""


def _story(
    read: Rows, number: int, stamp: str, skip: Sequence[int | None], pointer: str, detailed: bool
) -> Item:
    fields = {n: plain(value) for n, value in enumerate(read.rows[number]) if n not in skip}
    fields = {n: value for n, value in fields.items() if value not in (None, "")}

    def take(names: Sequence[str]) -> tuple[str, str]:
        for column in (read.find(name) for name in names):
            if column is not None and isinstance(fields.get(column), str):
                return fields.pop(column), child(pointer, read.names[column])
        return "", ""

    (headline, head_place), (body, place) = take(_HEADLINES), take(_BODIES)
    if not headline and len(body) <= _HEADLINE_BYTES:
        headline, head_place, body = body, place, ""
    others = {read.names[n]: value for n, value in fields.items()}

    def head(limit: int) -> str:
        rest = summarize(others, pointer, limit) if others else ""
        return " ".join(filter(None, ["-", stamp, clip(headline, limit, head_place), rest]))

    def form(limit: int) -> str:
        return f"{head(limit)}\n{fence(body, limit, place)}"

    fuller = [partial(form, limit) for limit in _BODY_LIMITS]
    if body and headline and not detailed:
        marker = Omission(len(body), "characters", place)
        return Item(*fuller, f"{head(_HEADLINE_BYTES)} {marker}")
    return Item(*fuller[:-1], fuller[-1]())
