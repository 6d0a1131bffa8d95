"""The daily report and the strategy memory, cut down to what bears on this decision."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.times import read_time
from tradebrief.prompts.values import entries_of, fields_of
from tradebrief.shaping.advice import Note
from tradebrief.shaping.keyed import BySymbol
from tradebrief.shaping.market import is_later, later
from tradebrief.shaping.reading import mapping
from tradebrief.shaping.state import CONTEXT, State
from tradebrief.strategist.contract import Digest

_DAY = ("date", "return_pct", "trade_count", "active_brake")
_PICKS = {
    "pnl_breakdown": ("fees_pct", "fees_pct"),
    "risk_budget": ("used_pct", "risk_budget_used_pct"),
    "plan_limits": ("max_trades_per_day", "max_trades_per_day"),
}
_WHOLE = ("equity_trend", "risk_events")
_MOST_EVALUATIONS = 2
_MOST_RANKED = 6


class _Notes:
    """Takes notes from a free-form object, and counts the fields that it never took from."""

    def __init__(self, raw: object, pointer: str) -> None:
        self.fields = mapping(raw, pointer)
        self.pointer = pointer
        self.notes: list[Note] = []
        self.withheld: list[Omission] = []
        self.whole: set[str] = set()

    def part(self, key: str) -> Mapping[Any, Any]:
        return fields_of(self.fields.get(key)) or {}

    def add(self, name: str, value: object, *path: object) -> None:
        if value:
            pointer = self.pointer
            for step in path:
                pointer = child(pointer, step)
            self.notes.append(Note(name=name, value=value, pointer=pointer))

    def take(self, key: str) -> None:
        self.add(key, self.fields.get(key), key)
        self.whole.add(key)

    def digest(self) -> Digest:
        rest = Omission(len(self.fields.keys() - self.whole), "fields", self.pointer)
        withheld = (*self.withheld, rest) if rest.count else tuple(self.withheld)
        return Digest(notes=tuple(self.notes), withheld=withheld, pointer=self.pointer)


def report_digest(state: State, symbol: str | None, *, account: bool) -> Digest:
    """Yesterday for `symbol`, or for the worst symbols if None; `account` adds the totals."""
    report = _Notes(state.context.get("latest_daily_report"), f"{CONTEXT}/latest_daily_report")
    if _is_future(report.fields.get("date"), state.decision_time):
        return Digest(withheld=(later(1, "reports", report.pointer),))
    if account:
        day = _pick(report.fields, _DAY)
        for key, (name, label) in _PICKS.items():
            day[label] = report.part(key).get(name)
        report.add("day", {name: value for name, value in day.items() if value is not None})
        report.whole.update(_DAY)
    results = BySymbol(report.part("symbol_pnl"), f"{report.pointer}/symbol_pnl", state.symbols)
    if symbol is None:
        nets = {name: _figure(raw, "net_pct") for name, raw, _ in results.items()}
        worst = sorted(nets, key=lambda name: (nets[name], name))[:_MOST_RANKED]
        report.add("worst net_pct", {name: nets[name] for name in worst}, "symbol_pnl")
    elif found := results.get(symbol):
        report.add(symbol, _pick(found[0], ("net_pct", "fees_pct")) or found[0], "symbol_pnl")
    stats = report.part("trigger_stats")
    for name in _trigger_ids(state, symbol, stats, lambda raw: -_figure(raw, "blocked")):
        if _figure(stats[name], "blocked"):
            report.add(
                name,
                _pick(stats[name], ("executed", "blocked_by_reason")) or stats[name],
                "trigger_stats",
                name,
            )
    if account:
        report.take("skipped_due_to_limits")
    return report.digest()


def memory_digest(state: State, symbol: str | None, *, account: bool) -> Digest:
    """How the triggers of `symbol`, or the worst if None, have done; `account` adds the trends."""
    memory = _Notes(state.context.get("strategy_memory"), f"{CONTEXT}/strategy_memory")
    results = memory.part("trigger_performance")
    for name in _trigger_ids(state, symbol, results, lambda raw: _figure(raw, "net_pct")):
        fired = _figure(results[name], "fires")
        names = ("fires", "blocked", "win_rate", "net_pct") if fired else ("fires", "blocked")
        memory.add(name, _pick(results[name], names), "trigger_performance", name)
    if account:
        categories = memory.part("category_performance")
        for name in sorted(categories, key=str)[:_MOST_RANKED]:
            # The host books stops and targets under "other", with no result.
            if _figure(categories[name], "executed") and _figure(categories[name], "net_pct"):
                value = _pick(categories[name], ("executed", "win_rate", "net_pct"))
                memory.add(str(name), value, "category_performance", name)
        _evaluations(memory, state.decision_time)
        for key in _WHOLE:
            memory.take(key)
    return memory.digest()


def _evaluations(memory: _Notes, now: datetime | None) -> None:
    every = entries_of(memory.fields.get("recent_evaluations")) or ()
    dates = [(fields_of(entry) or {}).get("date") for entry in every]
    known = [place for place, date in enumerate(dates) if not _is_future(date, now)]
    for place in sorted(known, key=lambda p: (str(dates[p]), p), reverse=True)[:_MOST_EVALUATIONS]:
        value = _pick(every[place], ("score", "return_pct", "trade_count"))
        memory.add(str(dates[place]), value, "recent_evaluations", place)
    if future := len(every) - len(known):
        memory.withheld.append(later(future, "evaluations", f"{memory.pointer}/recent_evaluations"))


def _trigger_ids(
    state: State, symbol: str | None, stats: Mapping[Any, Any], rank: Callable[[object], float]
) -> list[str]:
    names = [name for name in stats if isinstance(name, str)]
    if symbol is not None:
        own = {str(fields.get("id")) for fields, _ in state.raw_triggers.get(symbol, ())}
        names = [
            n for n in names if n in own or (fields_of(stats[n]) or {}).get("symbol") == symbol
        ]
    return sorted(names, key=lambda name: (rank(stats[name]), name))[:_MOST_RANKED]


def _is_future(date: object, now: datetime | None) -> bool:
    try:
        return date is not None and is_later(read_time(date), now)
    except InputError:
        return False  # These reports are free-form, so a date that we cannot read is no date.


def _pick(raw: object, names: tuple[str, ...]) -> dict[str, Any]:
    fields = fields_of(raw) or {}
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _figure(raw: object, name: str) -> float:
    value = (fields_of(raw) or {}).get(name, raw)
    known = isinstance(value, int | float) and abs(value) < 1e300 and not math.isnan(value)
    return float(value) if known else 0.0
