"""The account: positions, limits, and what the portfolio allows a symbol."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import Field

from tradebrief.data.pointers import child
from tradebrief.data.reading import Model, Pointer, Record, Time, mapping, number, unknown
from tradebrief.data.values import entries_of
from tradebrief.shaping.market import time_order

Side = Literal["long", "short", "flat", "unknown"]


def side_of(quantity: float) -> Side:
    if math.isnan(quantity):
        return "unknown"
    return "long" if quantity > 0 else "short" if quantity < 0 else "flat"


def exposure_pct(quantity: float, price: float | None, equity: float | None) -> float | None:
    """A position's signed value as a percentage of equity, where that can be known."""
    if price is None or equity is None or not 0 < equity < math.inf:
        return None
    share = quantity * price / equity * 100
    return None if math.isnan(share) else share


class Position(Model):
    symbol: str
    quantity: float
    """Negative is short."""
    exposure_pct: float | None = None
    """Signed value as a share of equity; None when the state has no price for the symbol."""

    @property
    def rank(self) -> tuple[bool, float, str]:
        """Largest first. One that cannot be priced follows those that can."""
        size = self.quantity if self.exposure_pct is None else self.exposure_pct
        return self.exposure_pct is None, -math.inf if math.isnan(size) else -abs(size), self.symbol


class Account(Record):
    timestamp: Time | None = None
    equity: float
    cash: float
    positions: tuple[Position, ...] = ()
    realized_pnl_7d: float | None = None
    realized_pnl_30d: float | None = None
    sharpe_30d: float | None = None
    max_drawdown_90d: float | None = None
    win_rate_30d: float | None = None
    profit_factor_30d: float | None = None


class Limit(Model):
    name: str
    value: Any
    pointer: Pointer = ""


class Envelope(Model):
    """The limits that every symbol shares."""

    limits: tuple[Limit, ...] = Field(default_factory=tuple)
    pointer: Pointer = ""

    @classmethod
    def read(cls, sources: Mapping[str, object]) -> Self:
        """Merge the objects at these pointers. The first to name a limit sets it."""
        limits: dict[str, Limit] = {}
        for pointer, raw in sources.items():
            for name, value in unknown(mapping(raw, pointer), limits, pointer).items():
                place = child(pointer, name)
                if name in HOST_LIMITS:
                    value = number(value, place)
                limits[name] = Limit(name=name, value=value, pointer=place)
        ranked = sorted(limits.values(), key=lambda limit: limit.name not in HOST_LIMITS)
        return cls(limits=tuple(ranked), pointer=next((p for p in sources if sources[p]), ""))

    def get(self, name: str) -> Any:
        return next((limit.value for limit in self.limits if limit.name == name), None)

    def number(self, name: str) -> float | None:
        """A numeric limit, if it is set."""
        value = self.get(name)
        try:
            limit = float(value)
        except (TypeError, ValueError, OverflowError):
            return None
        return None if math.isnan(limit) else limit


HOST_LIMITS = frozenset(
    {
        "max_position_risk_pct",
        "max_symbol_exposure_pct",
        "max_portfolio_exposure_pct",
        "max_daily_loss_pct",
        "max_daily_risk_budget_pct",
    }
)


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


class Fill(Record):
    """An executed order."""

    timestamp: Time | None = None
    symbol: str
    side: str
    qty: float | None = None
    price: float | None = None
    timeframe: str | None = None
    trigger_id: str | None = None
    pnl: float | None = None


def oldest_first(fills: Iterable[Fill]) -> list[Fill]:
    """Fills read from one list, by time, and in that list's order where times tie."""
    return sorted(fills, key=lambda f: (time_order(f.timestamp), int(f.pointer.rpartition("/")[2])))
