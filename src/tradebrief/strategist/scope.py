"""What a reply is held to: the engine, and the desk as the prompt that asked for it saw it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.desk.account import Account, Allocation
from tradebrief.desk.advice import Note
from tradebrief.desk.headroom import LimitUse
from tradebrief.desk.holdings import Holding, Valuer
from tradebrief.desk.instrument import Instrument
from tradebrief.desk.keyed import grouped
from tradebrief.desk.mandate import Mandate
from tradebrief.desk.symbols import Symbols, symbol_key
from tradebrief.desk.terms import NO_TERMS
from tradebrief.desk.triggers import Trigger
from tradebrief.desk.view import View
from tradebrief.llm.findings import Finding, error, warning
from tradebrief.runner.entering import entered
from tradebrief.strategist.allowed import in_force
from tradebrief.strategist.contract import (
    Briefing,
    Contract,
    InstrumentStrategistPromptInput,
    MultiSymbolStrategistPromptInput,
    briefing_of,
)
from tradebrief.strategist.engines import HOST, Engine, engine_named
from tradebrief.strategist.facts import Facts

MandateLike = Mandate | Mapping[str, Any] | None


@dataclass(frozen=True)
class Scope:
    """Without a state it allows everything. Parts that few checks need are read on demand."""

    briefing: Briefing
    """The time, the limits, the judge's word and the explicit mandate."""
    engine: Engine = HOST
    compile_only: bool = False
    """With no state, engine or mandate, a plan is held to the host's compiler alone."""
    symbols: tuple[str, ...] | None = None
    """What may be traded, in the state's own spelling."""
    named: frozenset[str] = frozenset()
    """Every symbol that the prompt could name."""
    account: Account = field(default_factory=Account)
    held: Mapping[str, Sequence[Holding]] = field(default_factory=dict)
    loaded_timeframes: tuple[str, ...] = ()
    notes: Sequence[Note] = ()
    """Texts, among which the host lists its active triggers."""
    market: Callable[[str], Facts | None] = lambda _: None
    allocation: Callable[[str], Allocation | None] = lambda _: None
    triggers: Callable[[str], Sequence[Trigger]] = lambda _: ()
    cohort_uses: Callable[[str], Sequence[LimitUse]] = lambda _: ()
    trades_today: Callable[[], float | None] = lambda: None

    @property
    def now(self) -> datetime | None:
        return self.briefing.decision_time

    @lazy_property
    def in_force(self) -> Mandate:
        return in_force(self.briefing)

    def cannot_work(self, code: str, path: str, message: str, remedy: str) -> Finding:
        """A finding on something that compiles and then fails. The engine sets its severity."""
        return (error if self.engine.strict else warning)(code, path, message, remedy)

    def timeframes(self, symbol: str) -> tuple[str, ...]:
        """The timeframes that a symbol's rules can read. Empty when that is not known."""
        market = self.market(symbol)
        return tuple(dict.fromkeys((*(market.bars if market else ()), *self.loaded_timeframes)))

    def spelling(self, symbol: str) -> str | None:
        """The tradable symbol that `symbol` stands for."""
        return self._by_key.get(symbol_key(symbol))

    def is_refused(self, symbol: str) -> bool:
        """An allocation's sizes have no stated unit, so only a refusal can be held to."""
        given = self.allocation(symbol)
        return bool(given and (given.approved == 0 or given.other.get("is_approved") is False))

    @lazy_property
    def _by_key(self) -> dict[str, str]:
        return {symbol_key(symbol): symbol for symbol in self.symbols or ()}


def read_scope(
    state: object, symbol: str | None = None, engine: str | None = None, mandate: MandateLike = None
) -> Scope:
    if state is None:
        scope = Scope(
            Briefing().under(mandate),
            compile_only=engine is None and mandate is None,
            symbols=None if symbol is None else (symbol,),
        )
    else:
        given = entered(state, "strategist", Contract, mandate=mandate)
        scope = _of_view(given, symbol) if isinstance(given, View) else _of_contract(given, symbol)
    return replace(scope, engine=engine_named(engine or scope.briefing.engine or "host"))


def _of_view(view: View, symbol: str | None) -> Scope:
    @cache
    def market(name: str) -> Facts | None:
        if (source := view.markets.get(name)) is None:
            return None
        return Facts(source, view.valuer(name), view.held.get(name, ()), view.now)

    @cache
    def allocation(name: str) -> Allocation | None:
        try:
            return view.allocation(name) if name in view.markets else None
        except InputError:  # A multi-symbol prompt shows one of any shape, so it is no fault.
            return None

    briefing = Briefing(
        decision_time=view.now,
        envelope=view.source.limits,
        portfolio_mode=view.portfolio_mode,
        mandate=view.mandate,
        engine=view.source.engine,
        advice=view.advice,
    )
    return Scope(
        briefing,
        symbols=tuple(view.markets) if symbol is None else (view.symbols.require(symbol),),
        named=frozenset(view.markets),
        account=view.source.account,
        held=view.held,
        loaded_timeframes=view.source.loaded_timeframes,
        notes=[*filter(None, [view.source.listing])],
        market=market,
        allocation=allocation,
        triggers=lambda name: view.triggers(name, []),
        cohort_uses=lambda name: [
            use for c, use in view.cohort_use.items() if name in view.cohorts[c]
        ],
        trades_today=lambda: view.trades_today,
    )


def _of_contract(contract: Contract, symbol: str | None) -> Scope:
    """A symbol's contract allows that symbol alone, whatever else it shows."""
    brief = briefing_of(contract)
    if isinstance(brief, MultiSymbolStrategistPromptInput):
        tradable = shown = brief.instruments
        allocations = {}
    else:
        tradable, shown = (brief.instrument,), (brief.instrument, *brief.escalated)
        allocations = {brief.instrument.symbol: brief.allocation}
    by_name = {one.symbol: one for one in shown}
    named, account = set(by_name), Account()
    holdings = [holding for one in shown for holding in _holdings(one)]
    if not isinstance(contract, InstrumentStrategistPromptInput):
        named.update(peer.symbol for peer in contract.peers)
        account, holdings = contract.account, list(contract.account.positions)
    held = grouped(holdings)

    @cache
    def market(name: str) -> Facts | None:
        if (one := by_name.get(name)) is None:
            return None
        terms = one.terms or NO_TERMS
        valuer = Valuer(terms, one.price, one.rate if terms.currency else 1.0, account.equity)
        return Facts(one, valuer, held.get(name, ()), brief.decision_time)

    def cohort_uses(name: str) -> list[LimitUse]:
        caps = brief.mandate.cohort_caps if brief.mandate else {}
        return [
            use.model_copy(update={"limit": min(use.limit, caps.get(use.subject, use.limit))})
            for use in brief.limit_use or ()
            if name in (use.members or ())
        ]

    symbols = tuple(one.symbol for one in tradable)
    used = {use.name: use.used for use in brief.limit_use or ()}
    return Scope(
        brief,
        symbols=symbols if symbol is None else (Symbols(symbols).require(symbol),),
        named=frozenset(named),
        account=account,
        held=held,
        notes=brief.guidance,
        market=market,
        allocation=allocations.get,
        triggers=lambda name: by_name[name].triggers if name in by_name else (),
        cohort_uses=cohort_uses,
        trades_today=lambda: used.get("max_trades_per_day"),
    )


def _holdings(one: Instrument) -> Sequence[Holding]:
    if one.holdings or one.quantity == 0:
        return one.holdings or ()
    return [Holding(symbol=one.symbol, quantity=one.quantity)]
