"""How a market is quoted and traded, and what a quantity of it is worth."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tradebrief.data.reading import Model, Time, as_label
from tradebrief.desk.account import Figure

_Labelled = BeforeValidator(as_label)
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Terms(Model):
    """A market's contract terms and its quote. What is not given is unknown."""

    kind: Annotated[
        Literal["spot", "stock", "perpetual", "future", "option", "fx"] | None, _Labelled
    ] = None
    currency: str | None = None
    """What prices are in. None is the account's."""
    multiplier: _Positive | None = None
    """Units in a contract; for an inverse one, its worth in the currency. See `contract_size`."""
    inverse: bool = False
    calendar: str | None = None
    """`24/7`, or an `exchange_calendars` name such as `XNYS`."""
    tick: _Positive | None = None
    lot: _Positive | None = None
    min_notional: Figure = None
    fee_pct: Figure = None
    """For each side of a trade."""
    expiry: Time | None = None
    strike: Figure = None
    right: Annotated[Literal["call", "put"] | None, _Labelled] = None
    price: Figure = None
    """The mark."""
    bid: Figure = None
    ask: Figure = None
    funding_rate_pct: Figure = None
    funding_interval: str | None = None
    open_interest: Figure = None

    @property
    def contract_size(self) -> float | None:
        """The multiplier. It defaults to 1, except where contracts are seldom of one unit."""
        unstated = self.inverse or self.kind in ("future", "option")
        return self.multiplier or (None if unstated else 1.0)

    def notional(self, quantity: float, price: float | None) -> float | None:
        """The signed worth of `quantity` contracts, in the market's currency."""
        if (size := self.contract_size) is None:
            return None
        if self.inverse:
            return quantity * size
        return None if price is None else quantity * size * price

    def pnl(self, quantity: float, entry: float, price: float) -> float | None:
        """What `quantity` contracts gain from `entry` to `price`, in the market's currency."""
        if (size := self.contract_size) is None or (self.inverse and not entry):
            return None
        return quantity * size * (price / entry - 1 if self.inverse else price - entry)


NO_TERMS = Terms()
