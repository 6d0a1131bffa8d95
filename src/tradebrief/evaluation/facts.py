"""The facts that a decision rests on, listed from the raw state.

Nothing here comes from the code that shapes prompts, so a fault there cannot hide a loss.
"""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple

from tradebrief.data.errors import InputError
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk.symbols import Symbols


class Fact(NamedTuple):
    """The place of one value."""

    kind: str
    name: str
    subject: str = ""
    """A symbol, a trigger's id or an order's words."""
    timeframe: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.subject[:60], self.timeframe, self.name)))


Value = float | str
Facts = dict[Fact, Value]

KINDS = ("limit", "position", "order", "result", "level", "trigger", "indicator")
NEAREST = ("nearest_support", "nearest_resistance")
DISTANCES = ("distance_to_support_pct", "distance_to_resistance_pct")
STATES = ("trend_state", "vol_state")
RULES = ("entry_rule", "exit_rule", "hold_rule")

_SETUP = ("timeframe", "direction", "category", "stop_loss_pct", "exit_fraction")
_RESULTS = ("equity", "return_pct", "trade_count", "winning_trades", "losing_trades")
_PRICE = re.compile(
    r"(\w+_)?(open|high|low|close)(_200)?|(sma|ema|fib|donchian|bollinger|nearest)_\w+"
    r"|vwap|htf_prev_daily_mid|quantity|equity|cash|price|qty"
)
_GAP = re.compile(r"(?:\s|\\[nrt])+")


def digits_of(fact: Fact) -> int:
    """The significant digits that a prompt promises for a number."""
    if fact.kind in ("limit", "trigger"):
        return 12
    return 5 if _PRICE.fullmatch(fact.name) else 3


def is_kept(fact: Fact, raw: Value, shown: Value | None) -> bool:
    """Whether `shown` says what `raw` does: the same words, or the number correctly rounded."""
    if isinstance(raw, str) or not isinstance(shown, float):
        return raw == shown
    if raw == 0 or math.isinf(raw):
        return raw == shown
    step = 10.0 ** (math.floor(math.log10(abs(raw))) - digits_of(fact) + 1)
    return abs(shown - raw) <= step / 2 + 4 * math.ulp(raw)


def value_of(raw: object) -> Value | None:
    """A scalar in one spelling, with flags as 0 and 1. Null, NaN and containers give None."""
    if isinstance(raw, str):
        raw = _GAP.sub(" ", raw).strip()
        if (word := raw.lower()) in ("true", "false"):
            return float(word == "true")
    elif not isinstance(raw, Real):
        return None
    try:
        number = float(raw)
    except (ValueError, OverflowError):
        return str(raw)
    return None if math.isnan(number) else number


def order_fact(name: str, text: str) -> Fact:
    """An order is known by its words, so one that the state repeats counts once."""
    return Fact("order", name, str(value_of(text)).casefold())


def role_of(state: object) -> str:
    fields = part(state)
    if "assets" not in fields and "summary" not in fields:
        raise InputError("/assets", "is missing; give a strategist's state or a judge's")
    return "strategist" if "assets" in fields else "judge"


def facts_of(state: object, symbol: str | None = None) -> Facts:
    """What a prompt about `symbol`, or about the whole account, must not lose."""
    lister = _strategist if role_of(state) == "strategist" else _judge
    facts: Facts = {}
    for fact, raw in lister(part(state), symbol):
        if (value := value_of(raw)) is not None:
            facts.setdefault(fact, value)
    return facts


def part(raw: object, *keys: str) -> Mapping[Any, Any]:
    """The object at these keys, or an empty one."""
    fields = fields_of(raw) or {}
    return part(fields.get(keys[0]), *keys[1:]) if keys else fields


def records(raw: object) -> list[Mapping[Any, Any]]:
    return [part(entry) for entry in entries_of(raw) or ()]


Listed = Iterator[tuple[Fact, object]]


def _strategist(state: Mapping[str, Any], symbol: str | None) -> Listed:
    context = part(state, "global_context")
    assets = {asset.get("symbol", ""): asset for asset in records(state.get("assets"))}
    names = Symbols([*assets, *filter(None, [symbol])])
    yield from _limits(state.get("envelope"), state.get("risk_params"), context.get("risk_limits"))
    yield from _positions(_by_symbol(part(state, "portfolio", "positions"), names))
    for holder in (context, part(context, "judge_feedback")):
        for key, name in (("must_fix", "must_fix"), ("vetoes", "veto")):
            texts = part(holder, "strategist_constraints").get(key) or ()
            for text in filter(None, [texts] if isinstance(texts, str) else texts):
                yield order_fact(name, text), text
    if symbol is None:
        return
    now = _time(context.get("timestamp"))
    triggers = list(_triggers(state.get("previous_triggers"), symbol, names))
    copies = (part(h, "market_structure") for h in (state, context, context.get("recent_activity")))
    structure = part(_by_symbol(next(filter(None, copies), {}), names), symbol)
    if _is_known(structure.get("timestamp"), now):
        read = any(re.search(r"\btrend\b", str(rule)) for _, rule in triggers)
        for name in (*NEAREST, *DISTANCES, *["trend"] * read):
            yield Fact("level", name, symbol), structure.get(name)
    yield from triggers
    yield from _indicators(assets.get(symbol, {}), symbol, now)


def _indicators(asset: Mapping[str, Any], symbol: str, now: datetime | None) -> Listed:
    shots = records(asset.get("indicators"))
    if not shots or _is_known(shots[0].get("as_of"), now):
        yield from ((Fact("indicator", name, symbol), asset.get(name)) for name in STATES)
    newest: dict[str, Mapping[str, Any]] = {}
    for shot in shots:
        if shot.get("as_of") and "timeframe" in shot and _is_known(shot["as_of"], now):
            best = newest.setdefault(shot["timeframe"], shot)
            if read_time(shot["as_of"]) > read_time(best["as_of"]):
                newest[shot["timeframe"]] = shot
    for timeframe, shot in newest.items():
        for name, value in shot.items():
            if name not in ("symbol", "timeframe", "as_of"):
                yield Fact("indicator", name, symbol, timeframe), value


def _judge(state: Mapping[str, Any], symbol: str | None) -> Listed:
    summary, context = part(state, "summary"), part(state, "strategy_context")
    spellings = entries_of(context.get("pairs")) or part(summary, "indicator_context")
    names = Symbols([*spellings, *filter(None, [symbol])])
    limits = (context.get("active_risk_limits"), context.get("risk_params"))
    yield from _limits(state.get("envelope"), *limits)
    held = _by_symbol(part(summary, "positions_end"), names)
    if symbol is None:
        yield from _positions(held)
        yield from ((Fact("result", name), summary.get(name)) for name in _RESULTS)
    else:
        yield from _positions({symbol: held.get(symbol)})
        yield from _triggers(summary.get("active_triggers"), symbol, names)
    structures = _by_symbol(part(summary, "market_structure"), names)
    readings = _by_symbol(part(summary, "indicator_context"), names)
    for one in [symbol] if symbol else [name for name in held if value_of(held[name])]:
        for name in NEAREST:
            yield Fact("level", name, one), part(structures, one).get(name)
        for name in ("close", "rsi_14", *STATES):
            yield Fact("indicator", name, one), part(readings, one).get(name)


def _limits(*sources: object) -> Listed:
    for source in sources:
        yield from ((Fact("limit", str(name)), value) for name, value in part(source).items())


def _positions(held: Mapping[str, object]) -> Listed:
    return ((Fact("position", "quantity", s), size) for s, size in held.items() if value_of(size))


def _triggers(raw: object, symbol: str, names: Symbols) -> Listed:
    for trigger in records(raw):
        if "id" in trigger and names.find(trigger.get("symbol", "")) == symbol:
            grade = trigger.get("confidence_grade") or trigger.get("confidence")
            fields = {name: trigger.get(name) for name in _SETUP} | {"confidence_grade": grade}
            # A rule that is blank or `false` never fires, so it says nothing.
            fields |= {name: trigger[name] for name in RULES if value_of(trigger.get(name))}
            yield from ((Fact("trigger", n, str(trigger["id"])), v) for n, v in fields.items())


def _by_symbol(keyed: Mapping[Any, Any], names: Symbols) -> dict[str, Any]:
    return {names.find(str(key)) or str(key): value for key, value in keyed.items()}


def _time(raw: object) -> datetime | None:
    return None if raw is None else read_time(raw)


def _is_known(raw: object, now: datetime | None) -> bool:
    """Data from after the decision time is no fact: a prompt must leave it out."""
    return now is None or raw is None or read_time(raw) <= now
