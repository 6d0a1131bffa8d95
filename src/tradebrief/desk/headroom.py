"""How much of each limit is in use, and the room that is left under it.

Each function gives None where its limit is not set. What cannot be measured stays unknown: it is
never a breach and never room.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from tradebrief.data.pointers import child
from tradebrief.data.reading import Model, New, Pointer, mapping, number
from tradebrief.desk.account import Account, Fill
from tradebrief.desk.holdings import Holding
from tradebrief.desk.keyed import grouped
from tradebrief.desk.limits import Envelope
from tradebrief.desk.mandate import Mandate

_NOISE = 1e-12


class LimitUse(Model):
    """How much of a limit is in use."""

    name: str
    limit: float
    used: float | None
    """None where it cannot be measured."""
    unpriced: int = 0
    """Positions that `used` leaves out, which makes it a lower bound."""
    subject: str = ""
    """The symbol or cohort, where the limit applies to each."""
    evidence: tuple[Pointer, ...] = ()
    members: New[tuple[str, ...]] = None
    """A cohort's symbols, in a strategist's contract, so that a reply can be held to its cap."""

    @property
    def is_breached(self) -> bool:
        return self.used is not None and self.used > self.limit + abs(self.limit) * _NOISE

    @property
    def most_room(self) -> float:
        """The room if all that is unknown took none of it. Anything larger is surely a breach."""
        return max(self.limit - (self.used or 0), 0)

    @property
    def room(self) -> float | None:
        """What may still be added, in the limit's own unit."""
        is_known = self.used is not None and not self.unpriced
        return self.most_room if is_known or not self.most_room else None


def portfolio_use(holdings: Sequence[Holding] | None, envelope: Envelope) -> LimitUse | None:
    """Gross exposure. `holdings` is None where the positions were not given."""
    name = "max_portfolio_exposure_pct"
    return _exposure(name, envelope.number(name), holdings)


def symbol_use(symbol: str, own: Sequence[Holding] | None, envelope: Envelope) -> LimitUse | None:
    """The exposure of one symbol's positions. A long and a short add up."""
    name = "max_symbol_exposure_pct"
    return _exposure(name, envelope.number(name), own, symbol)


def cohort_use(cohort: str, own: Sequence[Holding] | None, cap: float | None) -> LimitUse | None:
    """The exposure of a cohort's positions, against its cap from `cohort_caps`."""
    return _exposure("cohort_cap", cap, own, cohort)


def risk_use(holding: Holding, envelope: Envelope) -> LimitUse | None:
    """What a position would lose from the price to its stop."""
    name = "max_position_risk_pct"
    return _use(name, envelope.number(name), holding.risk_pct, holding.symbol)


def leverage_use(holding: Holding, envelope: Envelope) -> LimitUse | None:
    return _use("max_leverage", envelope.number("max_leverage"), holding.leverage, holding.symbol)


def daily_loss_use(account: Account, envelope: Envelope) -> LimitUse | None:
    """The fall in equity since the day's start. A gain uses none of the limit."""
    name, start, now = "max_daily_loss_pct", account.day_start_equity, account.equity
    lost = max((start - now) / start * 100, 0) if start and start > 0 and now is not None else None
    return _use(name, envelope.number(name), lost)


def trades_use(trades: int | None, envelope: Envelope, mandate: Mandate | None) -> LimitUse | None:
    """Today's trades, against the lower of the envelope's cap and the mandate's."""
    name = "max_trades_per_day"
    caps = (envelope.number(name), mandate.max_trades_per_day if mandate else None)
    return _use(name, min([cap for cap in caps if cap is not None], default=None), trades)


def trades_today(fills: Sequence[Fill], now: datetime | None) -> int | None:
    """The orders filled on `now`'s day in UTC. It is unknown without fills, or their times."""
    if now is None or not fills or any(fill.timestamp is None for fill in fills):
        return None
    today = [fill for fill in fills if fill.timestamp and fill.timestamp.date() == now.date()]
    # One order may fill in several parts.
    orders = [fill.other.get("order_id", fill.other.get("order")) for fill in today]
    return orders.count(None) + len({str(order) for order in orders if order is not None})


def cohort_caps(
    cohorts: Iterable[str], envelope: Envelope, mandate: Mandate | None
) -> dict[str, float]:
    """The cap of each of `cohorts` that has one, and of any other name that was given one."""
    caps: dict[str, float] = {}
    if (usual := next(_named(envelope, "max_cohort_exposure_pct"), None)) is not None:
        caps |= dict.fromkeys(cohorts, number(*usual))
    for given, place in _named(envelope, "cohort_caps"):
        own = {name: cap for name, cap in mapping(given, place).items() if cap is not None}
        caps |= {str(name): number(cap, child(place, name)) for name, cap in own.items()}
    for name, cap in mandate.cohort_caps.items() if mandate else ():
        caps[name] = min(cap, caps.get(name, math.inf))
    return caps


def account_uses(
    account: Account, holdings: Sequence[Holding] | None, envelope: Envelope
) -> list[LimitUse]:
    """The portfolio's exposure, and the day's loss where that can be measured."""
    exposure = portfolio_use(holdings, envelope)
    return [*filter(None, [exposure]), *measurable([daily_loss_use(account, envelope)])]


def position_uses(holdings: Sequence[Holding], envelope: Envelope) -> list[list[LimitUse]]:
    """For each limit on a symbol or a position, its measurable uses, the largest first."""
    held = grouped(holdings)
    every = (
        [symbol_use(symbol, own, envelope) for symbol, own in held.items()],
        [risk_use(holding, envelope) for holding in holdings if holding.risk_pct is not None],
        [leverage_use(holding, envelope) for holding in holdings if holding.leverage],
    )
    return [sorted(measurable(uses), key=lambda use: -(use.used or 0)) for uses in every]


def measurable(uses: Iterable[LimitUse | None]) -> list[LimitUse]:
    return [use for use in uses if use and use.used is not None]


def _named(envelope: Envelope, name: str) -> Iterator[tuple[object, str]]:
    return ((limit.value, limit.pointer) for limit in envelope.limits if limit.name == name)


def _exposure(
    name: str, limit: float | None, holdings: Sequence[Holding] | None, subject: str = ""
) -> LimitUse | None:
    shares = [abs(h.exposure_pct) for h in holdings or () if h.exposure_pct is not None]
    unpriced = len(holdings or ()) - len(shares)
    is_known = holdings is not None and (shares or not unpriced)
    return _use(name, limit, sum(shares) if is_known else None, subject, unpriced)


def _use(
    name: str, limit: float | None, used: float | None, subject: str = "", unpriced: int = 0
) -> LimitUse | None:
    if limit is None:
        return None
    known = used if used == used else None
    return LimitUse(name=name, limit=limit, used=known, unpriced=unpriced, subject=subject)
