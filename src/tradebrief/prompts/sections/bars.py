"""A series: the rows known by the decision time, the newest last to go."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Unpack

from tradebrief.data.times import format_age, read_time
from tradebrief.data.values import is_number, plain
from tradebrief.prompts.numbers import format_number
from tradebrief.prompts.section import Section
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.sections.readers import Rows, read_rows
from tradebrief.prompts.sections.rows import choose_columns, header_of, printer, row_items
from tradebrief.prompts.sections.timeline import (
    DAY,
    read_stamps,
    require_span,
    time_column,
    unknown,
)
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import scalar

_LONGEST_CLOSURE = timedelta(days=4)
_SUMMARIZED_COLUMNS = 6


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
    default is no delay, or a day where the times are all dates or midnights. A `known_at` column
    overrides both. Rows unknown at `now` are withheld, and the newest is called stale when it is
    older than the gaps in the series explain.
    """
    pointer = pointer_of(name, options)
    for option, span in (("known_after", known_after), ("stale_after", stale_after)):
        if span is not None:
            require_span(span, option)
    read = read_rows(data, pointer or name, columns)
    if not read.rows:
        return section_of(name, [], options)
    chosen = choose_columns(read, columns)
    clock = time_column(read, time, needed=now is not None)
    known, header = list(range(len(read.rows))), header_of(read, chosen)
    stamps, withheld = read_stamps(read, clock), []
    daily = all(stamp.day for stamp in stamps.values())
    if clock is not None:
        known = sorted(stamps, key=lambda number: stamps[number].moment)
        if now is not None:
            delay = daily * DAY if known_after is None else known_after
            moment, told = read_time(now, "now"), read_stamps(read, read.find("known_at"))
            known = [
                n
                for n in known
                if (told[n].is_past(moment) if n in told else moment - stamps[n].moment >= delay)
            ]
            age = _age([stamps[number].moment for number in known], moment, delay, stale_after)
            header = f"{age}\n{header}"
        withheld = unknown("rows", len(stamps) - len(known), len(read.rows) - len(stamps), pointer)
    summary = _summary(read, known, [column for column in chosen if column != clock], digits)
    newest = known[::-1][: most_items(options)]
    if clock is not None and known:
        shown = (known[0], known[-1], *newest)
        times = {n: stamps[n].day if daily else stamps[n].moment for n in shown}
        read = _with_column(read, clock, times)
        summary = f" from {scalar(times[known[0]])} to {scalar(times[known[-1]])}{summary}"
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
    age = max(now - times[-1] - delay, timedelta())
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
