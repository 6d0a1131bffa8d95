"""What a plan is held to: the symbols, limits and advice of the prompt that asked for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.desk.account import Allocation
from tradebrief.desk.advice import Advice
from tradebrief.desk.limits import Envelope
from tradebrief.desk.readings import Snapshot
from tradebrief.desk.symbols import Symbols, symbol_key
from tradebrief.desk.view import View
from tradebrief.runner.entering import entered
from tradebrief.strategist.contract import (
    Contract,
    InstrumentStrategistPromptInput,
    MultiSymbolStrategistPromptInput,
    briefing_of,
)


@dataclass(frozen=True)
class Scope:
    """The default, for a plan checked without a state, allows everything."""

    # What may be traded, and all that the prompt could name, both in the state's own spelling.
    symbols: tuple[str, ...] | None = None
    named: frozenset[str] = frozenset()
    snapshots: Callable[[str], dict[str, Snapshot]] = field(default=lambda _: {})
    allocation: Callable[[str], Allocation | None] = field(default=lambda _: None)
    loaded_timeframes: tuple[str, ...] = ()
    envelope: Envelope = field(default_factory=Envelope)
    advice: Advice = field(default_factory=Advice)
    portfolio_mode: str = "normal"
    equity: float | None = None
    now: datetime | None = None

    def timeframes(self, symbol: str) -> tuple[str, ...]:
        """The timeframes that a symbol's rules can read. Empty when that is not known."""
        return tuple(dict.fromkeys((*self.snapshots(symbol), *self.loaded_timeframes)))

    def spelling(self, symbol: str) -> str | None:
        """The tradable symbol that `symbol` stands for."""
        return self._by_key.get(symbol_key(symbol))

    @lazy_property
    def _by_key(self) -> dict[str, str]:
        return {symbol_key(symbol): symbol for symbol in self.symbols or ()}


def read_scope(state: object, symbol: str | None) -> Scope:
    if state is None:
        return Scope(None if symbol is None else (symbol,))
    given = entered(state, "strategist", Contract)
    return _from_view(given, symbol) if isinstance(given, View) else _from_contract(given, symbol)


def _from_view(view: View, symbol: str | None) -> Scope:
    @cache
    def snapshots(name: str) -> dict[str, Snapshot]:
        shots = view.markets[name].snapshots([]) if name in view.markets else ()
        return {shot.timeframe: shot for shot in shots}

    @cache
    def allocation(name: str) -> Allocation | None:
        try:
            return view.allocation(name) if name in view.markets else None
        except InputError:  # A multi-symbol prompt shows one of any shape, so it is no fault.
            return None

    return Scope(
        symbols=tuple(view.markets) if symbol is None else (view.symbols.require(symbol),),
        named=frozenset(view.markets),
        snapshots=snapshots,
        allocation=allocation,
        loaded_timeframes=view.source.loaded_timeframes,
        envelope=view.desk.limits,
        advice=view.advice,
        portfolio_mode=view.portfolio_mode,
        equity=view.desk.account.equity,
        now=view.now,
    )


def _from_contract(contract: Contract, symbol: str | None) -> Scope:
    """A symbol's contract allows that symbol alone, whatever else it shows."""
    brief = briefing_of(contract)
    if isinstance(brief, MultiSymbolStrategistPromptInput):
        tradable = shown = brief.instruments
        allocations = {}
    else:
        tradable, shown = (brief.instrument,), (brief.instrument, *brief.escalated)
        allocations = {brief.instrument.symbol: brief.allocation}
    snapshots = {one.symbol: {shot.timeframe: shot for shot in one.snapshots} for one in shown}
    symbols, named, equity = tuple(one.symbol for one in tradable), set(snapshots), None
    if not isinstance(contract, InstrumentStrategistPromptInput):
        named.update(peer.symbol for peer in contract.peers)
        equity = contract.account.equity
    return Scope(
        symbols=symbols if symbol is None else (Symbols(symbols).require(symbol),),
        named=frozenset(named),
        snapshots=lambda name: snapshots.get(name, {}),
        allocation=allocations.get,
        envelope=brief.envelope,
        advice=brief.advice,
        portfolio_mode=brief.portfolio_mode,
        equity=equity,
        now=brief.decision_time,
    )
