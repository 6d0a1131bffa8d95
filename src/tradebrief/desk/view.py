"""A desk as it was known at the decision time, with its positions valued.

Every role, check and tool reads through this one cut. Each part is worked out on first use.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from tradebrief.data.dating import is_later, known_at
from tradebrief.data.lazy import lazy_property
from tradebrief.data.memo import Memo, derive
from tradebrief.data.pointers import child, common_pointer, parent
from tradebrief.data.reading import Record, each, text, unknown
from tradebrief.data.times import read_time
from tradebrief.data.values import fields_of
from tradebrief.desk.account import Allocation, Fill, Order
from tradebrief.desk.advice import ENFORCED, Advice, Feedback, Screening
from tradebrief.desk.desk import Desk
from tradebrief.desk.fills import each_once, is_in_open_day, realized
from tradebrief.desk.headroom import LimitUse, cohort_caps, cohort_use, trades_today
from tradebrief.desk.holdings import (
    RESIDUE_PCT,
    Book,
    Holding,
    Valuer,
    gross_exposure,
    main_quantity,
    resting_stop,
    valued,
)
from tradebrief.desk.instrument import Instrument, Peer
from tradebrief.desk.keyed import BySymbol, grouped
from tradebrief.desk.mandate import Mandate, stricter_mode
from tradebrief.desk.market import MarketReader
from tradebrief.desk.market_view import MarketView
from tradebrief.desk.rates import Rates
from tradebrief.desk.source import Pick
from tradebrief.desk.symbols import Symbols
from tradebrief.desk.terms import NO_TERMS
from tradebrief.desk.triggers import Trigger
from tradebrief.prompts.markers import Omission, later

R = TypeVar("R", bound=Record | MarketReader)


class View:
    """`at` is the decision time, in place of the desk's own. `mandate` joins the desk's."""

    def __init__(
        self, desk: Desk, at: datetime | str | None = None, mandate: object = None
    ) -> None:
        self.source = desk.reader
        self.now = self.source.time if at is None else read_time(at, "at")
        self.withheld: list[Omission] = []
        """The later records of the shared parts that have been read so far."""
        self.warnings: list[str] = []
        self._mandate = mandate
        self.memo = Memo()
        """What the prompts for all the symbols of this view share."""

    @property
    def looks_back(self) -> bool:
        """Whether the account and its positions are of a time after the decision."""
        return is_later(self.source.time, self.now)

    def known(
        self, records: Iterable[R | None], kind: str, into: list[Omission] | None = None
    ) -> list[R]:
        """Those that were known. The rest are counted `into` a list, by default `withheld`."""
        kept: list[R] = []
        gone: list[R] = []
        for record in filter(None, records):
            (gone if is_later(record.known, self.now) else kept).append(record)
        if gone:
            place = common_pointer(parent(record.pointer) for record in gone)
            (self.withheld if into is None else into).append(later(len(gone), kind, place))
        return kept

    @lazy_property
    def markets(self) -> dict[str, MarketView]:
        known = self.known(self.source.readers, "markets")
        quoted, for_host = self.source.time, self.source.engine.startswith("host")
        return {
            market.symbol: MarketView(market, self.now, quoted, for_host=for_host)
            for market in known
        }

    @lazy_property
    def symbols(self) -> Symbols:
        every = self.source.symbols
        return every if len(every) == len(self.markets) else Symbols(self.markets)

    def by_symbol(self, raw: object, pointer: str) -> BySymbol:
        return BySymbol(raw, pointer, self.symbols)

    @lazy_property
    def rates(self) -> Rates:
        markets = self.markets
        pairs = [name for name in markets if markets[name].terms.kind not in ("future", "option")]
        return Rates(
            self.source.account.currency, self.source.rates, pairs, lambda s: markets[s].price
        )

    def valuer(self, symbol: str) -> Valuer:
        """What values quantities of `symbol`. With no market for it, it knows no price."""
        market, equity = self.markets.get(symbol), self.source.account.equity
        if market is None:
            return Valuer(NO_TERMS, None, None, equity)
        if not (currency := market.terms.currency):
            return Valuer(market.terms, market.price, 1.0, equity)
        rate, is_own = self.rates.of(currency), self.rates.is_own_pair(symbol, currency)
        return Valuer(market.terms, market.price, rate, equity, is_own)

    @lazy_property
    def orders(self) -> dict[str, list[Order]]:
        known = self.known(self.source.orders, "orders")
        resting = [order for order in known if order.is_resting]
        if finished := len(known) - len(resting):
            self.withheld.append(Omission(finished, "finished orders", "/orders"))
        return grouped(resting)

    @property
    def stated_holdings(self) -> tuple[Holding, ...] | None:
        """None for a desk that does not give its positions, which is not the same as flat."""
        return None if self.source.positions is None else self.holdings

    @lazy_property
    def holdings(self) -> tuple[Holding, ...]:
        """The open positions, largest first."""
        every = [position for position in self.source.positions or () if position.quantity != 0]
        known, held = self.known(every, "positions"), []
        if len(known) < len(every):
            self.warnings.append("a position was opened after the decision time, so it is withheld")
        lots = grouped(known) if known and self.orders else {}
        for position in known:
            valuer, orders = self.valuer(position.symbol), self.orders.get(position.symbol)
            stop = orders and resting_stop(position, lots[position.symbol], valuer.price, orders)
            holding = valued(position, valuer, stop or None)
            if holding.exposure_pct is None:
                self.warnings += _why_unvalued(holding, valuer)
            if not (
                valuer.price and holding.exposure_pct and abs(holding.exposure_pct) < RESIDUE_PCT
            ):
                held.append(holding)
        return tuple(sorted(held, key=lambda holding: holding.rank))

    @lazy_property
    def held(self) -> dict[str, list[Holding]]:
        """Each held symbol's positions, the largest symbol first."""
        return grouped(self.holdings)

    @lazy_property
    def book(self) -> Book:
        account = self.source.account
        return Book.checked(
            {**vars(account), "known_at": None, "positions": self.holdings}, account.pointer
        )

    @lazy_property
    def fills(self) -> list[Fill]:
        """Oldest first and each once, with fees in the account's currency where it has a rate."""
        once = each_once(self.known(self.source.fills, "fills"), self.warnings)
        fills = [self._converted(fill) if fill.fee_currency else fill for fill in once]
        # The positions tell what was open before the fills only if none of those is withheld.
        if self.source.positions is None or self.looks_back:
            return fills
        worked: dict[str, Fill] = {}
        for symbol, own in grouped(fills).items():
            if any(f.pnl is None for f in own) and symbol not in self._traded_unseen:
                splits = self.markets[symbol].splits if symbol in self.markets else []
                done = realized(own, self.held.get(symbol, ()), self.valuer(symbol), splits)
                worked |= {fill.pointer: fill for fill in done}
        return [worked.get(fill.pointer, fill) for fill in fills]

    @lazy_property
    def trades_today(self) -> int | None:
        is_known = self.source.has_all_fills and not self._traded_unseen
        return trades_today(self.fills, self.now) if is_known else None

    @lazy_property
    def _traded_unseen(self) -> set[str]:
        """The symbols with a fill that has only today's date, so the positions may include it."""
        begun = [fill for fill in self.source.fills if is_in_open_day(fill, self.now)]
        if begun:
            problem = "is withheld but may have happened, so the day's trades are unknown"
            self.warnings.append(f"{begun[0].pointer} {problem}; give it a time of day")
        return {fill.symbol for fill in begun}

    @lazy_property
    def fills_of(self) -> dict[str, list[Fill]]:
        return grouped(self.fills)

    def _converted(self, fill: Fill) -> Fill:
        if fill.fee is None or (rate := self.rates.of(fill.fee_currency)) is None:
            return fill
        return fill.model_copy(update={"fee": fill.fee * rate, "fee_currency": None})

    def triggers(self, symbol: str, withheld: list[Omission]) -> tuple[Trigger, ...]:
        every = self.source.triggers_of(symbol)
        known = self.known(every, "triggers", withheld)
        return every if len(known) == len(every) else tuple(known)

    @lazy_property
    def feedback(self) -> list[Feedback]:
        return self.known(self.source.advice, "verdicts")

    @lazy_property
    def advice(self) -> Advice:
        known = self.feedback
        return derive(self.source.advice, tuple(map(id, known)), lambda: Advice.of(known))

    @lazy_property
    def size_advice(self) -> list[tuple[str, object, str]]:
        """What is said of each symbol's size, each thing once, with its symbol and pointer."""
        found: list[tuple[str, object, str]] = []
        if rules := self.advice.constraints:
            keyed = self.by_symbol(
                rules.symbol_risk_multipliers, f"{rules.pointer}/symbol_risk_multipliers"
            )
            found += [(name, {ENFORCED: factor}, at) for name, factor, at in keyed.items()]
        adjustments = self.known(self.source.adjustments, "size adjustments")
        found += [(one.symbol, one.other, one.pointer) for one in adjustments]
        told = {(one.symbol, str(one.other.get("instruction"))) for one in adjustments}
        for one in self.feedback:
            keyed = self.by_symbol(one.sizing_adjustments, f"{one.pointer}/sizing_adjustments")
            for name, advice, place in keyed.items():
                if (name, str(advice)) not in told:
                    told.add((name, str(advice)))
                    found.append((name, advice, place))
        return found

    @lazy_property
    def mandate(self) -> Mandate | None:
        """What was imposed in so many words: the desk's own mandate and the caller's."""
        given = None if self._mandate is None else Mandate.read(self._mandate, "/mandate")
        known = self.known([self.source.mandate, given], "mandates")
        return known[0] & known[-1] if known else None

    @lazy_property
    def portfolio_mode(self) -> str:
        """The stated mode, else the judge's; or the mandate's, where that is more careful."""
        judged = self.advice.constraints.risk_mode if self.advice.constraints else None
        return stricter_mode(
            self.source.portfolio_mode or judged, self.mandate.mode if self.mandate else None
        )

    @lazy_property
    def screening(self) -> Screening | None:
        return next(iter(self.known([self.source.screening], "recommendations")), None)

    @property
    def recommended(self) -> Pick | None:
        if (pick := self.screening) and pick.selected_symbol:
            return Pick(pick.selected_symbol, f"{pick.pointer}/selected_symbol")
        # The preferred symbol repeats the screener's, so it is not known before that is.
        return self.source.preferred if pick is self.source.screening else None

    @lazy_property
    def allocations(self) -> BySymbol:
        """Unread, since a multi-symbol prompt shows an allocation of any shape."""
        given = self.source.allocations
        known = {
            k: v for k, v in given.items() if not is_later(known_at(fields_of(v) or {}), self.now)
        }
        self.withheld.append(later(len(given) - len(known), "allocations", "/allocations"))
        return self.by_symbol(known, "/allocations")

    def allocation(self, symbol: str) -> Allocation | None:
        found = self.allocations.get(symbol)
        return Allocation.read(*found) if found else None

    @lazy_property
    def cohorts(self) -> dict[str, tuple[str, ...]]:
        """Each cohort's symbols, by name."""
        cohorts = {}
        for name, raw in unknown(self.source.cohorts, (), "/cohorts").items():
            place = child("/cohorts", name)
            cohorts[name] = tuple(
                sorted({self.symbols.spelling(n, place) for n in each(text, raw, place)})
            )
        return cohorts

    @lazy_property
    def cohort_use(self) -> dict[str, LimitUse]:
        """Of each cohort that has a cap."""
        caps, found = cohort_caps(self.cohorts, self.source.limits, self.mandate), {}
        for name in self.cohorts:
            held = None if self.source.positions is None else self.held_in(name)
            if use := cohort_use(name, held, caps.get(name)):
                found[name] = use
        return found

    def held_in(self, cohort: str) -> list[Holding]:
        return [holding for name in self.cohorts[cohort] for holding in self.held.get(name, ())]

    @lazy_property
    def peers(self) -> tuple[Peer, ...]:
        """Every symbol's line: held ones first, largest first."""
        exposures = {symbol: gross_exposure(own) for symbol, own in self.held.items()}
        unheld = None if self.source.positions is None else 0.0
        lines = [
            Peer.checked(
                {
                    "symbol": symbol,
                    "close": market.price,
                    "trend_state": market.label("trend_state"),
                    "vol_state": market.label("vol_state"),
                    "regime": market.regime_name,
                    "exposure_pct": exposures.get(symbol, unheld),
                    "age": market.age,
                },
                market.pointer,
            )
            for symbol, market in self.markets.items()
        ]
        return tuple(sorted(lines, key=lambda peer: peer.rank))

    @lazy_property
    def peer_places(self) -> dict[str, int]:
        return {peer.symbol: place for place, peer in enumerate(self.peers)}

    @lazy_property
    def snapshot_count(self) -> int:
        return sum([market.snapshot_count for market in self.markets.values()])

    def instrument(self, symbol: str, *, tests: bool = True) -> Instrument:
        """All of one symbol. `tests` reads its structure's recent tests too."""
        market, held = self.markets[symbol], self.held.get(symbol, [])
        withheld: list[Omission] = []
        snapshots = market.snapshots(withheld)
        kinds = Counter(market.later_parts().values())
        withheld += [later(count, kind, market.pointer) for kind, count in kinds.items()]
        terms = market.terms
        parts = {
            "symbol": symbol,
            "snapshots": snapshots,
            "trend_state": market.label("trend_state"),
            "vol_state": market.label("vol_state"),
            "regime": market.regime,
            "structure": market.structure(withheld, tests=tests),
            "factors": market.factors,
            "quantity": main_quantity(held),
            "triggers": self.triggers(symbol, withheld),
            "always_open": market.always_open,
            "terms": None if terms is NO_TERMS else terms,
            "rate": self.rates.of(terms.currency) if terms.currency else None,
            "holdings": held if len(held) > 1 or (held and held[0].is_detailed) else None,
            "orders": self.orders.get(symbol),
            "pointer": market.pointer,
            "other": market.given.other,
            "withheld": [omission for omission in withheld if omission.count],
        }
        return Instrument.checked(parts, market.pointer)


def _why_unvalued(holding: Holding, valuer: Valuer) -> list[str]:
    """A warning, where the user can mend what keeps a position's value unknown."""
    terms, opening = valuer.terms, f"the value of {holding.symbol[:40]!r} is unknown"
    if holding.quantity != holding.quantity:
        return [f"{opening}: its quantity is null"]
    if terms.currency and valuer.rate is None:
        return [f"{opening}: no rate for {terms.currency[:20]!r}; give account.currency and rates"]
    if terms.contract_size is None:
        return [f"{opening}: its market has no multiplier; give one"]
    return []
