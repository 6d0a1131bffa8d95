"""A strategist state, read lazily: what no section asks for is never walked or copied."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number, optional, required, sequence, text, unknown
from tradebrief.data.times import read_time
from tradebrief.desk.symbols import Symbols
from tradebrief.shaping.account import Account, Envelope, Position, exposure_pct
from tradebrief.shaping.advice import Advice, Screening
from tradebrief.shaping.assets import Bar, read_assets
from tradebrief.shaping.freshness import age_note
from tradebrief.shaping.keyed import BySymbol, group_by_symbol
from tradebrief.shaping.market import (
    Factors,
    Instrument,
    Peer,
    Regime,
    Structure,
    Trigger,
    is_later,
    later,
    read_structure,
)
from tradebrief.shaping.memo import recall

CONTEXT = "/global_context"
_LABELS = ("trend_state", "vol_state", "regime_assessment")
_ASSET_KEYS = {"symbol", "indicators", *_LABELS}


class State:
    """The host's strategist input: a dict, a pydantic model or a dataclass.

    `at` sets the decision time, in place of the state's own.
    """

    def __init__(self, raw: object, at: datetime | str | None = None) -> None:
        self.root = mapping(raw, "")
        if "summary" in self.root and "assets" not in self.root:
            raise InputError("/assets", "is missing; this is a judge's input, so build a judge")
        self.context = mapping(self.root.get("global_context"), CONTEXT)
        self.assets = read_assets(required(sequence, self.root, "assets", ""))
        self.symbols = Symbols(self.assets)
        self._at = None if at is None else read_time(at, "at")
        self._copies: dict[str, BySymbol] = {}

    @lazy_property
    def decision_time(self) -> datetime | None:
        """The caller's time, else `global_context.timestamp`, else the newest snapshot's."""
        stated = self._at or optional(read_time, self.context, "timestamp", CONTEXT)
        times = (bar.as_of for asset in self.assets.values() for bar in asset.bars)
        return stated or max(times, default=None)

    def _known_bars(self, symbol: str) -> list[Bar]:
        now = self.decision_time
        return [bar for bar in self.assets[symbol].bars if now is None or bar.as_of <= now]

    @lazy_property
    def _last_bars(self) -> dict[str, Bar]:
        """Each symbol's newest bar that has a price; the first listed wins a tie."""
        last: dict[str, Bar] = {}
        for symbol in self.assets:
            for bar in self._known_bars(symbol):
                best = last.get(symbol)
                if not math.isnan(bar.close) and (best is None or bar.as_of > best.as_of):
                    last[symbol] = bar
        return last

    def by_symbol(self, holder: Mapping[str, Any], key: str, pointer: str) -> BySymbol:
        return BySymbol(holder.get(key), f"{pointer}/{key}", self.symbols)

    @lazy_property
    def account(self) -> Account:
        """The portfolio, with its open positions largest first."""
        fields = required(mapping, self.root, "portfolio", "")
        equity = required(number, fields, "equity", "/portfolio")
        required(mapping, fields, "positions", "/portfolio")
        positions = []
        for symbol, raw, pointer in self.by_symbol(fields, "positions", "/portfolio").items():
            if quantity := number(raw, pointer):
                bar = self._last_bars.get(symbol)
                share = exposure_pct(quantity, bar.close if bar else None, equity)
                positions.append(Position(symbol=symbol, quantity=quantity, exposure_pct=share))
        positions.sort(key=lambda position: position.rank)
        return Account.read(fields, "/portfolio", positions=positions)

    @lazy_property
    def held(self) -> dict[str, Position]:
        return {position.symbol: position for position in self.account.positions}

    @lazy_property
    def envelope(self) -> Envelope:
        sources = {
            "/envelope": self.root.get("envelope"),
            "/risk_params": self.root.get("risk_params"),
            f"{CONTEXT}/risk_limits": self.context.get("risk_limits"),
        }
        return recall(Envelope.read, sources)

    @lazy_property
    def advice(self) -> Advice:
        keys = ("judge_feedback", "strategist_constraints", "judge_recommended_stance")
        return recall(Advice.read, {key: self.context.get(key) for key in keys})

    @lazy_property
    def portfolio_mode(self) -> str:
        judged = self.advice.constraints.risk_mode if self.advice.constraints else None
        return optional(text, self.root, "portfolio_mode", "") or judged or "normal"

    @lazy_property
    def screening(self) -> Screening | None:
        """The screener's pick, without its notes on the symbols that it passed over."""
        raw = self.context.get("instrument_recommendation")
        if raw is None:
            return None
        place = f"{CONTEXT}/instrument_recommendation"
        return Screening.read(raw, place, disqualified_symbols=None, disqualification_reasons=None)

    @lazy_property
    def recommended(self) -> tuple[str, str] | None:
        """The recommended symbol as the state spells it there, and its pointer."""
        if (pick := self.screening) and pick.selected_symbol:
            return pick.selected_symbol, f"{pick.pointer}/selected_symbol"
        name = optional(text, self.context, "preferred_symbol", CONTEXT)
        return (name, f"{CONTEXT}/preferred_symbol") if name else None

    @lazy_property
    def cohorts(self) -> dict[str, tuple[str, ...]]:
        """Each cohort's symbols, by name."""
        cohorts = {}
        for name, raw in unknown(mapping(self.root.get("cohorts"), "/cohorts"), (), "").items():
            place = child("/cohorts", name)
            names = (text(entry, f"{place}/{i}") for i, entry in enumerate(sequence(raw, place)))
            cohorts[name] = tuple(sorted({self.symbols.find(n, place) or n for n in names}))
        return cohorts

    @lazy_property
    def structures(self) -> BySymbol:
        """The first populated copy: the top-level one is empty unless a rule needs it."""
        populated = (at for at, holder in self._holders.items() if holder.get("market_structure"))
        return self._copy(next(populated, ""))

    def _copy(self, pointer: str) -> BySymbol:
        """One copy of the market structure, keyed once however many symbols look in it."""
        if pointer not in self._copies:
            holder = self._holders[pointer]
            self._copies[pointer] = self.by_symbol(holder, "market_structure", pointer)
        return self._copies[pointer]

    def _structure_of(self, symbol: str) -> tuple[Any, str] | None:
        found = (self._copy(pointer).get(symbol) for pointer in self._holders)
        return next(filter(None, found), None)

    @lazy_property
    def _holders(self) -> dict[str, Mapping[str, Any]]:
        """The objects that may hold a copy of the market structure, freshest first."""
        place = f"{CONTEXT}/recent_activity"
        activity = mapping(self.context.get("recent_activity"), place)
        return {"": self.root, CONTEXT: self.context, place: activity}

    @lazy_property
    def exposures(self) -> BySymbol:
        return self.by_symbol(self.context, "factor_exposures", CONTEXT)

    @lazy_property
    def raw_triggers(self) -> dict[str, list[tuple[Mapping[str, Any], str]]]:
        raw = self.root.get("previous_triggers")
        return group_by_symbol(raw, "/previous_triggers", self.symbols)

    @lazy_property
    def always_open(self) -> bool | None:
        stated = self.context.get("always_open")
        if stated is not None and not isinstance(stated, bool):
            raise InputError(f"{CONTEXT}/always_open", "should be true or false")
        return stated

    def factors(self, symbol: str) -> Factors | None:
        found = self.exposures.get(symbol)
        return Factors.read(*found, symbol=symbol) if found else None

    def _labelled(self, symbol: str) -> Mapping[str, Any]:
        """An asset's fields, unless its first snapshot, which sets its labels, is yet to come."""
        asset = self.assets[symbol]
        return (
            {} if asset.bars and is_later(asset.bars[0].as_of, self.decision_time) else asset.fields
        )

    def peer(self, symbol: str) -> Peer:
        fields, pointer = self._labelled(symbol), self.assets[symbol].pointer
        bar, held = self._last_bars.get(symbol), self.held.get(symbol)
        regime = mapping(fields.get("regime_assessment"), f"{pointer}/regime_assessment")
        now = self.decision_time
        summary = {
            "symbol": symbol,
            "close": bar.close if bar else None,
            "trend_state": fields.get("trend_state"),
            "vol_state": fields.get("vol_state"),
            "regime": optional(text, regime, "regime", f"{pointer}/regime_assessment"),
            "exposure_pct": held.exposure_pct if held else 0.0,
            "age": age_note(symbol, bar.timeframe, bar.as_of, now, self.always_open) if bar else "",
        }
        return Peer.checked(summary, pointer)

    def instrument(self, symbol: str, *, tests: bool = True) -> Instrument:
        """All of one symbol. `tests` reads its structure's recent tests too."""
        fields, pointer, _ = self.assets[symbol]
        labelled, held = self._labelled(symbol), self.held.get(symbol)
        snapshots, withheld = self.assets[symbol].snapshots(symbol, self.decision_time)
        if not labelled and (labels := sum(fields.get(key) is not None for key in _LABELS)):
            withheld.append(later(labels, "labels", pointer))
        structure: Structure | None = None
        if found := self.structures.get(symbol) or self._structure_of(symbol):
            structure, future = read_structure(*found, symbol, self.decision_time, tests=tests)
            withheld += future
        triggers = self.raw_triggers.get(symbol, ())
        parts = {
            "symbol": symbol,
            "snapshots": snapshots,
            "trend_state": labelled.get("trend_state"),
            "vol_state": labelled.get("vol_state"),
            "regime": optional(Regime.read, labelled, "regime_assessment", pointer),
            "structure": structure,
            "factors": self.factors(symbol),
            "quantity": held.quantity if held else 0.0,
            "triggers": recall(_triggers, triggers, symbol),
            "always_open": self.always_open,
            "pointer": pointer,
            "other": unknown(fields, _ASSET_KEYS, pointer),
            "withheld": withheld,
        }
        return Instrument.checked(parts, pointer)


def _triggers(rows: Sequence[tuple[object, str]], symbol: str) -> tuple[Trigger, ...]:
    return tuple([Trigger.read(raw, place, symbol=symbol) for raw, place in rows])
