"""The newest closed bars among a desk's rows."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from tradebrief.data.dating import is_later
from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.times import format_time
from tradebrief.desk import calendars
from tradebrief.desk.bars.columns import VALUES
from tradebrief.desk.bars.days import Days, last_close
from tradebrief.desk.bars.history import DAY, History, Seconds, Warn, checked, priced
from tradebrief.desk.bars.spans import length, moment_of
from tradebrief.desk.bars.splits import (
    Split,
    adjusted,
    can_tell,
    declared,
    shown,
    split_within,
    warn_of_jumps,
    warn_of_mark,
)
from tradebrief.desk.bars.timeframe import TAIL, Timeframe

_MONTH = 30 * DAY
_ANCHOR_DAYS = 25  # Enough for the 15 sessions of the daily ATR.
_EXACT_BARS = 250
_TELLING_GAPS = 20


class Closed(NamedTuple):
    name: str
    history: History
    splits: list[Split]
    unfinished: list[int]
    begun: dict[int, float]
    """By time, the ratio of each split in a bar that has opened and not closed."""


def read_closed(
    name: str,
    rows: Sequence[dict[str, Any]],
    span: int,
    now: datetime,
    calendar: str | None,
    pointer: str,
    warn: Warn,
) -> Closed:
    """As many of the bars that had closed by `now` as indicators and daily anchors need."""
    times = [int(datetime.fromisoformat(row["time"]).timestamp()) for row in rows]
    order = sorted(range(len(rows)), key=times.__getitem__)

    def is_open(row: int) -> bool:
        return is_later(moment_of(_end(times[row], span, calendar)), now)

    count = bisect_right(order, False, key=is_open)
    newest = times[order[count - 1]] if count else 0
    anchored = bisect_right(order, newest - _ANCHOR_DAYS * DAY, key=times.__getitem__)
    tail = order[max(min(count - TAIL, anchored), 0) : count]
    latest = {times[row]: row for row in tail}
    if changed := [row for row in tail if rows[row] != rows[latest[times[row]]]]:
        at = format_time(moment_of(times[changed[-1]]))
        warn(
            f"{child(pointer, changed[-1])}: the bar of {at} is given again; the later one is used"
        )
    places = list(latest.values())
    given = {n: np.array([rows[row].get(n) for row in places], float) for n in (*VALUES, "split")}
    opens = np.array(list(latest), np.int64)
    kept = priced(given, lambda n: child(pointer, places[n]), warn)
    values = {name: given[name][kept] for name in VALUES}
    values = checked(values, lambda n: child(pointer, places[kept[n]]), warn)
    # Only the newest bars' closing times are ever shown.
    closes = opens[kept] + span
    if span >= DAY:
        closes[-_EXACT_BARS:] = [
            _end(t, span, calendar) for t in opens[kept][-_EXACT_BARS:].tolist()
        ]
    last = rows[places[kept[-1]]] if len(kept) else {}
    named = (name for name in last if name not in (*given, "time") and last[name] is not None)
    own = {name: np.full(len(kept), last[name], object) for name in named}
    history = History(span, opens[kept], closes, values, own)
    _require_length(opens, span, pointer)
    begun = [row for row in order[count:] if not is_later(moment_of(times[row]), now)]
    ratios = {times[row]: rows[row]["split"] for row in begun if rows[row].get("split")}
    splits = declared(opens, given["split"], history)
    return Closed(name, history, splits, sorted(order[count:]), ratios)


def _require_length(opens: Seconds, span: int, pointer: str) -> None:
    """Days that are given as hours would count as closed too early."""
    if len(gaps := np.diff(opens)) < _TELLING_GAPS:
        return
    short, usual = np.quantile(gaps, (0.1, 0.4), method="lower").tolist()
    # A thin market skips bars too, but not evenly.
    is_even = usual < 1.2 * short or (gaps == usual).mean() > 0.5
    if (is_even and gaps.min() >= 2 * span) or np.median(gaps) <= span / 2:
        problem = f"its bars are {length(usual)} apart"
        raise InputError(pointer, f"{problem}; give them under their own timeframe")


def _end(opened: int, span: int, calendar: str | None) -> int:
    ended = opened + span
    if span % _MONTH == 0:
        # A month's bar may be stamped on the evening before the first, in UTC.
        first = (moment_of(opened) + timedelta(days=1)).date().replace(day=1)
        after = (first + timedelta(days=31 * (span // _MONTH))).replace(day=1)
        ended = max(opened + (after - first).days * DAY, ended - 2 * DAY)
    if span >= DAY and calendar and calendars.has_sessions(calendar):
        return last_close(calendar, opened, ended)
    return ended


def timeframes_of(
    symbol: str, closed: Sequence[Closed], calendar: str | None, mark: float | None, warn: Warn
) -> list[Timeframe]:
    """Those that have a bar. A split that one of them declares holds for all."""
    histories = {each.name: each.history for each in closed if len(each.history)}
    if not histories:
        return []
    mark = mark if mark and 0 < mark < math.inf else None
    splits = _splits_of(symbol, closed, mark or _last_close(histories.values()), warn)
    frames = {}
    for name, bars in histories.items():
        if (mixed := split_within(bars, splits)) is not None:
            at, bars = format_time(moment_of(bars.opens[mixed])), bars[mixed + 1 :]
            warn(f"{symbol} {name}: the bar of {at} holds a split, so only later ones are used")
        if len(bars):
            frames[name] = adjusted(bars, shown(bars, splits))
    for name, bars in frames.items():
        warn_of_jumps(bars[-TAIL:], f"{symbol} {name}", warn)
    if not frames:
        return []
    if mark:
        warn_of_mark(_last_close(frames.values()), mark, symbol, warn)
    # Days come from the longest bars that make up a day, which reach back furthest.
    parts = [bars for bars in frames.values() if DAY % bars.span == 0]
    days = Days(None, calendar).resample(parts[-1], DAY) if parts else bars[:0]
    return [Timeframe(name, bars[-TAIL:], days) for name, bars in frames.items()]


def _splits_of(symbol: str, closed: Sequence[Closed], price: float, warn: Warn) -> list[Split]:
    """Those that closed bars declare, and those of open bars that can be told from a move."""
    histories = [each.history for each in closed if len(each.history)]
    splits = [split for each in closed for split in each.splits]
    begun = [Split(time, ratio, price) for each in closed for time, ratio in each.begun.items()]
    for split in begun:
        if any(one.time >= split.time and one.ratio == split.ratio for one in splits):
            continue  # An open week repeats what one of its days has declared.
        if can_tell(split, histories):
            splits.append(split)
        else:
            problem = f"today's split of {split.ratio:g} is too small to tell from a move"
            warn(f"{symbol}: {problem}, so the closed bars may be in the old shares")
    return splits


def _last_close(histories: Iterable[History]) -> float:
    return float(max(histories, key=lambda bars: bars.closes[-1]).values["close"][-1])
