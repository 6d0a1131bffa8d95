"""The account, and what it holds, has ordered and has traded."""

import math
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field

from tradebrief.data.errors import InputError
from tradebrief.data.reading import (
    Dated,
    Label,
    New,
    Record,
    Time,
    as_label,
    from_table,
    is_absent,
    mapping,
)
from tradebrief.data.values import entries_of

Side = Literal["long", "short", "flat", "unknown"]

_BUYS = "buy b bot bought long cover buy_to_cover buy_to_open buy_to_close"
_SELLS = "sell s sld sold short ss sell_short sellshort short_sell sell_to_open sell_to_close"
_FINISHED = ("canceled", "cancelled", "closed", "filled", "expired", "rejected", "replaced")
_SIDES = dict.fromkeys(_BUYS.split(), "buy") | dict.fromkeys(_SELLS.split(), "sell")


def side_of(quantity: float) -> Side:
    if math.isnan(quantity):
        return "unknown"
    return "long" if quantity > 0 else "short" if quantity < 0 else "flat"


def trade_side(written: Any) -> Any:
    """`buy` or `sell` from a broker's spelling. Any other word is left as it is."""
    word = as_label(written)
    return _SIDES.get(word.replace(" ", "_"), written) if isinstance(word, str) else written


def position_side(record: "Order | Fill") -> str | None:
    """In a hedged account, the side that a trade belongs to: `long`, `short` or `unknown`."""
    side = as_label(record.other.get("position_side"))
    return side if isinstance(side, str) and side in ("long", "short", "unknown") else None


def _known(value: object) -> object:
    return None if is_absent(value) else value


TradeSide = Annotated[str, BeforeValidator(trade_side)]
Figure = Annotated[float | None, BeforeValidator(_known)]
"""A number, where NaN and pandas' NA are unknown too."""


class Account(Record):
    """Money in the account's currency, and the account's statistics."""

    timestamp: Time | None = None
    currency: New[str] = None
    equity: float | None = None
    cash: float | None = None
    margin_used: New[float] = None
    margin_free: New[float] = None
    day_start_equity: New[float] = None
    realized_pnl_7d: float | None = None
    realized_pnl_30d: float | None = None
    sharpe_30d: float | None = None
    max_drawdown_90d: float | None = None
    win_rate_30d: float | None = None
    profit_factor_30d: float | None = None

    @property
    def known(self) -> None:
        """An account is the state of things, whatever bookkeeping time it carries."""


class Position(Record):
    """An open position. A symbol may have a long and a short at once; they never net."""

    ALIASES: ClassVar = {"qty": "quantity", "stop_loss": "stop", "take_profit": "target"}
    OWN_TIME: ClassVar = "opened_at"

    symbol: str
    quantity: Figure = None
    """In contracts; negative is short. None is held, in a size that is not known."""
    entry_price: Figure = None
    opened_at: Time | None = None
    stop: Figure = None
    target: Figure = None
    leverage: Figure = None
    liquidation_price: Figure = None
    opened_by: str | None = None
    """The id of the trigger that opened it."""

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        """An unsigned quantity takes its sign from `side`, as many venues write it."""
        fields = mapping(raw, pointer)
        side = trade_side(from_table(fields.get("side")))
        if side in ("buy", "sell"):
            given["side"] = None
        read = super().read(fields, pointer, **given)
        # A venue stamps a position when it is fetched, just after the decision, so allow a day.
        if read.known_at and is_absent(fields.get("known_at")):
            read = read.model_copy(update={"known_at": read.known_at - timedelta(days=1)})
        if side == "buy" and (read.quantity or 0) < 0:
            raise InputError(f"{pointer}/side", "says long, and the quantity is negative; mend one")
        short = side == "sell" and read.quantity
        return read.model_copy(update={"quantity": -abs(short)}) if short else read


class Order(Dated):
    """An order that rests at the venue."""

    ALIASES: ClassVar = {"qty": "quantity", "limit_price": "price", "stop_price": "trigger_price"}

    id: str | None = None
    symbol: str
    side: TradeSide
    type: Label | None = None
    quantity: Figure = None
    """What is still to fill, in contracts."""
    price: Figure = None
    """The limit."""
    trigger_price: Figure = None
    reduce_only: bool | None = None

    @property
    def is_resting(self) -> bool:
        """A venue's list of orders may hold finished ones too."""
        return as_label(self.other.get("status")) not in _FINISHED


class Fill(Dated):
    """An executed order. `pnl` is realized, before fees, in the account's currency."""

    ALIASES: ClassVar = {"quantity": "qty", "trade_id": "id", "fill_id": "id", "commission": "fee"}

    id: New[str] = None
    symbol: str
    side: TradeSide
    qty: float | None = Field(None, validation_alias=AliasChoices("qty", "quantity"))
    price: float | None = None
    timeframe: str | None = None
    trigger_id: str | None = None
    pnl: float | None = None
    fee: New[float] = None
    fee_currency: New[str] = None
    """Where the fee is not in the account's currency."""

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields = mapping(raw, pointer)
        if isinstance(fee := fields.get("fee"), dict) and "cost" in fee:  # ccxt nests the fee.
            given |= {"fee": fee["cost"], "fee_currency": fee.get("currency")}
        return super().read(fields, pointer, **given)

    @property
    def time(self) -> datetime | None:
        return self.timestamp

    @property
    def quantity(self) -> float | None:
        return self.qty

    def flat(self) -> dict[str, Any]:
        names = {"timestamp": "time", "qty": "quantity"}
        fields = super().flat()
        return {k if names.get(k) in fields else names.get(k, k): v for k, v in fields.items()}


class Allocation(Record):
    """The portfolio's answer to a symbol's request for size."""

    requested: float | None = None
    approved: float | None = None
    reason: str | None = None

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        if (entries := entries_of(raw)) is not None and len(entries) <= 3:
            raw = dict(zip(("requested", "approved", "reason"), entries, strict=False))
        fields = dict(mapping(raw, pointer))
        for name in ("requested", "approved"):
            if isinstance(fields.get(name), bool):  # A yes or no is not a size.
                fields[f"is_{name}"] = fields.pop(name)
            if fields.get(name) is None:
                fields[name] = fields.pop(f"{name}_size", None)
        return super().read(fields, pointer, **given)
