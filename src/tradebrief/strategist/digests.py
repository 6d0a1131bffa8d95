"""The daily report and the strategy memory, cut down to what bears on this decision."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, optional
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk.symbols import symbol_key
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.advice import Note
from tradebrief.shaping.dated import is_future
from tradebrief.shaping.market import later, time_order
from tradebrief.shaping.memo import recall
from tradebrief.shaping.state import CONTEXT, State
from tradebrief.strategist.contract import Digest

Fields = Mapping[Any, Any]

_REPORT = f"{CONTEXT}/latest_daily_report"
_MEMORY = f"{CONTEXT}/strategy_memory"
_REPORT_DATE = f"{_REPORT}/date"
_EVALUATIONS = f"{_MEMORY}/recent_evaluations"
_DAY = ("date", "return_pct", "trade_count", "active_brake")
_FROM_PARTS = {
    "fees_pct": ("pnl_breakdown", "fees_pct"),
    "risk_budget_used_pct": ("risk_budget", "used_pct"),
    "max_trades_per_day": ("plan_limits", "max_trades_per_day"),
}
_BLOCKS = "skipped_due_to_limits"
_TRENDS = ("equity_trend", "risk_events")
_MOST_EVALUATIONS = 2
_MOST_RANKED = 6


def report_digest(state: State, symbol: str | None, *, account: bool) -> Digest:
    """Yesterday for `symbol`, or for the worst symbols if None; `account` adds the totals."""
    report = mapping(state.context.get("latest_daily_report"), _REPORT)
    if is_future(report.get("date"), state.decision_time, _REPORT_DATE):
        return Digest(withheld=(later(1, "reports", _REPORT),))
    totals = {}
    if account:
        day = {name: _part(report, key).get(field) for name, (key, field) in _FROM_PARTS.items()}
        day = _pick(report, _DAY) | _pick(day, tuple(day))
        totals = {"day": day, _BLOCKS: report.get(_BLOCKS)}
    unread = len(report.keys() - {*_DAY, _BLOCKS}) if account else len(report)
    stats = _own(_part(report, "trigger_stats"), state, symbol)
    return recall(_report, totals, _part(report, "symbol_pnl"), stats, symbol, unread)


def _report(
    totals: Fields, results: Fields, stats: Fields, symbol: str | None, unread: int
) -> Digest:
    found = [("day", totals.get("day"), _REPORT)]
    nets = {name: _figure(raw, "net_pct") for name, raw in results.items()}
    for name in sorted(nets, key=lambda name: (nets[name], str(name))):
        losing = symbol is None and nets[name] < 0 and len(found) <= _MOST_RANKED
        if losing or (symbol is not None and symbol_key(str(name)) == symbol_key(symbol)):
            value = _pick(results[name], ("net_pct", "fees_pct")) or results[name]
            found.append((str(name), value, child(f"{_REPORT}/symbol_pnl", name)))
    for name in _ranked(stats, lambda raw: -_figure(raw, "blocked")):
        if _figure(stats[name], "blocked"):
            value = _pick(stats[name], ("executed", "blocked", "blocked_by_reason")) or stats[name]
            found.append((name, value, child(f"{_REPORT}/trigger_stats", name)))
    found.append((_BLOCKS, totals.get(_BLOCKS), f"{_REPORT}/{_BLOCKS}"))
    return _digest(found, _REPORT, Omission(unread, "fields", _REPORT))


def memory_digest(state: State, symbol: str | None, *, account: bool) -> Digest:
    """How the triggers of `symbol`, or the worst if None, have done; `account` adds the trends."""
    memory = mapping(state.context.get("strategy_memory"), _MEMORY)
    evaluations = entries_of(memory.get("recent_evaluations")) or ()
    now = state.decision_time
    future = [
        n
        for n, entry in enumerate(evaluations)
        if is_future(_fields(entry).get("date"), now, f"{_EVALUATIONS}/{n}/date")
    ]
    trends = _pick(memory, ("category_performance", "recent_evaluations", *_TRENDS))
    results = _own(_part(memory, "trigger_performance"), state, symbol)
    unread = len(memory.keys() - set(_TRENDS)) if account else len(memory)
    return recall(_memory, results, trends if account else {}, future, unread)


def _memory(results: Fields, memory: Fields, future: list[int], unread: int) -> Digest:
    found: list[tuple[str, object, str]] = []
    for name in _ranked(results, lambda raw: _figure(raw, "net_pct")):
        fired = ("win_rate", "net_pct") if _figure(results[name], "fires") else ()
        value = _pick(results[name], ("fires", "blocked", *fired))
        found.append((name, value, child(f"{_MEMORY}/trigger_performance", name)))
    categories = _part(memory, "category_performance")
    for name in sorted(categories, key=str)[:_MOST_RANKED]:
        # The host books stops and targets under "other", with no result.
        if _figure(categories[name], "net_pct"):
            value = _pick(categories[name], ("executed", "win_rate", "net_pct"))
            found.append((str(name), value, child(f"{_MEMORY}/category_performance", name)))
    every = entries_of(memory.get("recent_evaluations")) or ()
    known = [
        (time_order(optional(read_time, _fields(entry), "date", f"{_EVALUATIONS}/{n}")), n)
        for n, entry in enumerate(every)
        if n not in future
    ]
    for _, index in sorted(known, reverse=True)[:_MOST_EVALUATIONS]:
        value = _pick(every[index], ("score", "return_pct", "trade_count"))
        found.append((str(_fields(every[index]).get("date")), value, f"{_EVALUATIONS}/{index}"))
    found += [(key, memory.get(key), f"{_MEMORY}/{key}") for key in _TRENDS]
    unknown = later(len(future), "evaluations", _EVALUATIONS)
    return _digest(found, _MEMORY, unknown, Omission(unread, "fields", _MEMORY))


def _digest(found: list[Any], pointer: str, *withheld: Omission) -> Digest:
    notes = [
        Note(name=name, value=value, pointer=place)
        for name, value, place in found
        if value is not None and fields_of(value) != {}
    ]
    return Digest(notes=tuple(notes), withheld=withheld, pointer=pointer)


def _own(stats: Fields, state: State, symbol: str | None) -> Fields:
    """The entries, by trigger id, that belong to `symbol`; all of them if it is None."""
    if symbol is None:
        return stats
    ids = {str(fields.get("id")) for fields, _ in state.raw_triggers.get(symbol, ())}
    known = state.symbols.names

    def owns(raw: object) -> bool:
        owner = (raw if type(raw) is dict else _fields(raw)).get("symbol")
        if not isinstance(owner, str) or owner in known:
            return isinstance(owner, str) and owner == symbol
        return symbol_key(owner) == symbol_key(symbol)

    return {name: raw for name, raw in stats.items() if name in ids or owns(raw)}


def _ranked(stats: Fields, rank: Callable[[object], float]) -> list[str]:
    names = [name for name in stats if isinstance(name, str)]
    return sorted(names, key=lambda name: (rank(stats[name]), name))[:_MOST_RANKED]


def _fields(raw: object) -> Fields:
    return fields_of(raw) or {}


def _part(holder: Fields, key: str) -> Fields:
    return _fields(holder.get(key))


def _pick(raw: object, names: tuple[str, ...]) -> dict[str, Any]:
    fields = _fields(raw)
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _figure(raw: object, name: str) -> float:
    value = _fields(raw).get(name, raw)
    known = isinstance(value, int | float) and abs(value) < 1e300 and not math.isnan(value)
    return float(value) if known else 0.0
