"""A time series as a section. It shows the rows known at the decision time, newest kept longest."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Unpack

from tradebrief.data.cells import typed
from tradebrief.data.dating import is_later, time_fields
from tradebrief.data.errors import InputError
from tradebrief.data.table import names_instruments, tells_apart
from tradebrief.data.times import format_age, read_time
from tradebrief.data.values import is_number, plain
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.numbers import format_number
from tradebrief.prompts.section import Section
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.sections.readers import Rows, read_rows
from tradebrief.prompts.sections.rows import choose_columns, header_of, printer, row_items
from tradebrief.prompts.sections.timeline import (
    DAY,
    Stamp,
    read_stamps,
    require_span,
    time_column,
    unknown,
    whole_days,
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
    default is no delay, or a day where the times are dates or a market's midnights. A `known_at`
    column overrides both. Rows unknown at `now` are withheld, and the newest is called stale when
    it is older than the gaps in the series explain. Each symbol is summarized on its own.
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
    stamps, told = read_stamps(read, clock), read_stamps(read, _told(read, clock, now))
    days = whole_days(stamps, bars=read.find("high", "h") is not None)
    known, age, withheld = list(range(len(read.rows))), "", []
    if clock is not None:
        known = sorted(stamps, key=lambda number: stamps[number].moment)
        if now is not None:
            moment = read_time(now, "now")
            delays = {n: (n in days) * DAY if known_after is None else known_after for n in known}
            known = [n for n in known if _is_known(stamps[n], told.get(n), delays[n], moment)]
            moments = [stamps[number].moment for number in known]
            age = _age(moments, moment, delays[known[-1]], stale_after) + "\n" if known else ""
        withheld = unknown("rows", len(stamps) - len(known), len(read.rows) - len(stamps), pointer)
    read = _with_numbers(read, known, [column for column in chosen if column != clock])
    symbol = _symbol_column(read, known, stamps)
    if symbol is not None and symbol not in chosen:
        chosen = [symbol, *chosen]
    latest, warnings = _latest(read, known, stamps, told, symbol)
    withheld.append(Omission(len(known) - len(latest), "rows given again", pointer))
    measured = [column for column in chosen if column not in (clock, symbol)]
    summary = _summaries(read, latest, measured, symbol, digits)
    newest = latest[::-1][: most_items(options)]
    if clock is not None and latest:
        times = {n: days.get(n, stamps[n].moment) for n in (latest[0], latest[-1], *newest)}
        read = _with_cells(read, {clock: times})
        summary = f" from {scalar(times[latest[0]])} to {scalar(times[latest[-1]])}{summary}"
    return section_of(
        name,
        row_items(read, newest, chosen, pointer, digits, backwards=True),
        options,
        total=len(latest),
        header=age + header_of(read, chosen),
        kind="rows",
        counted=True,
        contiguous=True,
        tail=lambda shown: f"All {len(latest)} rows{summary}." if shown else "None is shown.",
        withheld=withheld,
        warnings=warnings,
    )


def _told(read: Rows, clock: int | None, now: object) -> int | None:
    """The column that says when a row became known, such as `known_at` or `published_at`."""
    tiers = time_fields([*read.names, "time"])
    column = read.find(*tiers[0]) if len(tiers) > 1 and now is not None else None
    return None if column == clock else column


def _is_known(stamp: Stamp, told: Stamp | None, delay: timedelta, now: datetime) -> bool:
    if told:
        return told.is_past(now)
    try:
        return not is_later(stamp.moment + delay, now)
    except OverflowError:
        return delay < timedelta()


def _with_cells(read: Rows, columns: Mapping[int, Mapping[int, Any]]) -> Rows:
    rows = [list(row) for row in read.rows] if columns else []
    for column, values in columns.items():
        for number, value in values.items():
            rows[number][column] = value
    return read._replace(rows=rows or read.rows)


def _with_numbers(read: Rows, known: Sequence[int], columns: Sequence[int]) -> Rows:
    """Exchanges send prices as strings."""
    numbers = {}
    for column in columns:
        texts = {n: text for n in known if isinstance(text := read.rows[n][column], str)}
        if texts:
            cells = typed(list(texts.values()), read.names[column], read.mark)
            numbers[column] = dict(zip(texts, cells, strict=True))
    return _with_cells(read, numbers)


def _symbol_column(read: Rows, known: Sequence[int], stamps: Mapping[int, Stamp]) -> int | None:
    """The column that tells several instruments apart, if there are several."""
    times = [stamps[number].moment for number in known if number in stamps]
    named = sorted(range(len(read.names)), key=lambda at: not names_instruments(read.names[at]))
    for column in named:
        cells = [read.rows[number][column] for number in known]
        if tells_apart(read.names[column], cells, times):
            return column
    return None


def _latest(
    read: Rows,
    known: Sequence[int],
    stamps: Mapping[int, Stamp],
    told: Mapping[int, Stamp],
    symbol: int | None,
) -> tuple[list[int], list[str]]:
    """Each bar once, in its latest version. Other rows, such as fills, may share a time."""
    if not stamps or read.find("close", "c") is None:
        return list(known), []
    versions: dict[tuple[datetime, str], list[int]] = {}
    for number in sorted(known, key=lambda n: told.get(n, stamps[n]).moment):
        name = "" if symbol is None else str(read.rows[number][symbol])
        versions.setdefault((stamps[number].moment, name), []).append(number)
    changed = [
        (moment, rows)
        for (moment, _), rows in versions.items()
        if len(rows) > 1 and len({repr([*map(plain, read.rows[n])]) for n in rows}) > 1
    ]
    if len(changed) > max(len(versions) / 2, 2) and not told:
        problem = "most times have different rows, as if of several symbols; add a symbol column"
        raise InputError(read.place, problem)
    kept = {rows[-1] for rows in versions.values()}
    warnings = [
        f"{read.place}: the bar of {scalar(moment)} has {len(rows)} versions, and the last is "
        f"shown ({len(changed)} such in all)"
        for moment, rows in changed[-1:]
    ]
    return [number for number in known if number in kept], warnings


def _age(
    times: Sequence[datetime], now: datetime, delay: timedelta, allowed: timedelta | None
) -> str:
    age = max(now - times[-1] - delay, timedelta())
    gaps = sorted(later - earlier for earlier, later in pairwise(times) if later > earlier)
    if allowed is None and gaps:
        # A gap that the series has had before, such as a weekend, is a closed market.
        step = gaps[len(gaps) // 2]
        allowed = step + max(step, min(gaps[-1], _LONGEST_CLOSURE))
    stale = ": stale" if allowed is not None and age > allowed else ""
    return f"The last row is {format_age(age)} old{stale}."


def _summaries(
    read: Rows, known: Sequence[int], columns: Sequence[int], symbol: int | None, digits: int | None
) -> str:
    if symbol is None:
        parts = _summary(read, known, columns, digits, _SUMMARIZED_COLUMNS)
        return ": " + "; ".join(parts) if parts else ""
    groups: dict[str, list[int]] = {}
    for number in known:
        groups.setdefault(cell(str(plain(read.rows[number][symbol]))), []).append(number)
    # Each symbol gets only a few columns in the summary, so put the close first.
    columns = sorted(columns, key=lambda column: column != read.find("close", "c"))
    parts = [
        f"{name} {part}"
        for name, rows in sorted(groups.items())
        for part in _summary(read, rows, columns, digits, _SUMMARIZED_COLUMNS // len(groups))
    ]
    count = f", with {len(groups)} values of {cell(read.names[symbol])}"
    return ": " + "; ".join(parts) if parts else count


def _summary(
    read: Rows, known: Sequence[int], columns: Sequence[int], digits: int | None, most: int
) -> list[str]:
    """First, last, least and most of the numeric columns, since models aggregate badly."""
    parts: list[str] = []
    for column in columns:
        if len(parts) == most:
            break
        cells = [plain(read.rows[number][column]) for number in known]
        if any(isinstance(text, str) and not text.isalnum() for text in cells):
            with suppress(InputError):  # Money such as $1,234.50 stays text in its row.
                cells = read.numbers(column, known)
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
    return parts
