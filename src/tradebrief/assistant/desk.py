"""The desk's state, whichever kind it is: a strategist's, a judge's or any other JSON object."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number, optional
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk.symbols import Symbols, symbol_key
from tradebrief.prompts.values import summarize
from tradebrief.shaping.account import Envelope, Position, exposure_pct
from tradebrief.shaping.keyed import BySymbol
from tradebrief.shaping.state import CONTEXT, State

_WORD = re.compile(r"[^\W_]+(?:[-/:._][^\W_]+)*")
_LONGEST_QUESTION = 10_000
_PRICES = "/summary/indicator_context"
_LONGEST_METRICS = 100_000
_STRATEGIST_SHOWN = frozenset(
    ("/portfolio", "/assets", "/envelope", "/risk_params", f"{CONTEXT}/risk_limits")
) | {f"{CONTEXT}/{key}" for key in ("timestamp", "judge_feedback", "strategist_constraints")}
# A judge's input misnames these: the first is the price change, whatever the side, and the
# others are no share of equity.
_MISNAMED = {
    "unrealized_pnl_pct": "price_change_pct",
    "symbol_exposure_pct": "host_exposure_figure",
    "position_risk_pct": "host_risk_figure",
}


@dataclass(frozen=True)
class Desk:
    root: Mapping[str, Any]
    as_of: datetime | None = None
    state: State | None = None
    """The typed reader, for a strategist's state."""
    positions: tuple[Position, ...] | None = None
    positions_pointer: str = "/portfolio/positions"
    envelope: Envelope | None = None
    shown: frozenset[str] = frozenset()
    """Pointers to what has a section of its own."""
    renamed: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a list's pointer, the truer names of its records' fields."""

    @property
    def symbols(self) -> list[str]:
        return list(self.state.assets) if self.state else [p.symbol for p in self.positions or ()]

    def named_in(self, question: str) -> list[str]:
        """The symbols that a question names, in full (`eth/usd`) or by their base (`ETH`)."""
        words = _WORD.findall(question[:_LONGEST_QUESTION])
        # Short tickers such as ON and A are words too, so they count only in capitals.
        keys = [symbol_key(word) for word in words if len(word) > 2 or word.isupper()]
        keys += [first + second for first, second in pairwise(keys)]
        place = {key: n for n, key in reversed(list(enumerate(keys)))}
        found = [
            (key != symbol_key(symbol), place[key], symbol)
            for symbol in self.symbols
            for key in (symbol_key(symbol), symbol_key(re.split("[-/:_]", symbol)[0]))
            if key in place
        ]
        return list(dict.fromkeys(symbol for *_, symbol in sorted(found)))


def read_desk(raw: object, now: datetime | None) -> Desk:
    """`now`, where given, is the time against which prices are called stale."""
    root = mapping(raw, "")
    assets = entries_of(root.get("assets"))
    if "portfolio" in root and assets and "indicators" in (fields_of(assets[0]) or ()):
        own = State(root)
        state = own if now is None else State(root, now)
        positions, shown = state.account.positions, _STRATEGIST_SHOWN
        return Desk(root, own.decision_time, state, positions, envelope=state.envelope, shown=shown)
    if "positions_end" in (fields_of(root.get("summary")) or ()):
        return _judges(root, mapping(root["summary"], "/summary"))
    return Desk(root, max(_times(root), default=None))


def _judges(root: Mapping[str, Any], summary: Mapping[str, Any]) -> Desk:
    place = "/summary/positions_end"
    prices = mapping(summary.get("indicator_context"), _PRICES)
    equity, positions = optional(number, summary, "equity", "/summary"), []
    for symbol, raw, pointer in BySymbol(summary["positions_end"], place, Symbols(prices)).items():
        if quantity := number(raw, pointer):
            reading = fields_of(prices.get(symbol)) or {}
            close = optional(number, reading, "close", child(_PRICES, symbol))
            share = exposure_pct(quantity, close, equity)
            positions.append(Position(symbol=symbol, quantity=quantity, exposure_pct=share))
    context = mapping(root.get("strategy_context"), "/strategy_context")
    keys = ("active_risk_limits", "risk_params")
    limits = {"/envelope": root.get("envelope")}
    limits |= {f"/strategy_context/{key}": context.get(key) for key in keys}
    dated = (
        *(entries_of(summary.get("fills_since_last_judge")) or ()),
        *(fields_of(summary.get("market_structure")) or {}).values(),
    )
    repeated = ["/summary/trade_metrics"] if _has_metrics_twice(root, summary) else []
    return Desk(
        root,
        max((time for entry in dated for time in _times(fields_of(entry) or {})), default=None),
        positions=tuple(sorted(positions, key=lambda position: position.rank)),
        positions_pointer=place,
        envelope=Envelope.read(limits),
        shown=frozenset((place, *limits, *repeated)),
        renamed={"/summary/position_quality": _MISNAMED},
    )


def _has_metrics_twice(root: Mapping[str, Any], summary: Mapping[str, Any]) -> bool:
    """Compared as they print, since NaN is unequal to itself."""
    copies = (holder.get("trade_metrics") for holder in (root, summary))
    return len({summarize(copy, "", _LONGEST_METRICS) for copy in copies}) == 1


def _times(fields: Mapping[str, Any]) -> Iterator[datetime]:
    """The time that a free-form record gives itself. Anything unreadable is just another value."""
    for key in ("timestamp", "as_of"):
        with suppress(InputError):
            yield read_time(fields.get(key))
