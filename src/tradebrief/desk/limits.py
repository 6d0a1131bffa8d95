"""The risk limits that every symbol shares."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import Field

from tradebrief.data.dating import known_at
from tradebrief.data.pointers import child
from tradebrief.data.reading import Model, New, Pointer, mapping, number, unknown
from tradebrief.data.values import fields_of

NUMERIC_LIMITS = frozenset(
    {
        "max_position_risk_pct",
        "max_symbol_exposure_pct",
        "max_portfolio_exposure_pct",
        "max_daily_loss_pct",
        "max_daily_risk_budget_pct",
    }
)


class Limit(Model):
    name: str
    value: Any
    pointer: Pointer = ""
    conflict: New[Any] = None
    """What another copy of the limit says, where the two disagree."""

    @property
    def known(self) -> datetime | None:
        return known_at(fields_of(self.value) or {})


class Envelope(Model):
    """The limits that every symbol shares."""

    limits: tuple[Limit, ...] = Field(default_factory=tuple)
    pointer: Pointer = ""

    @classmethod
    def read(cls, tiers: Sequence[Mapping[str, object]]) -> Self:
        """Merge objects of limits, given by pointer.

        An earlier tier overrides the later ones. Within a tier they are copies of each other, and
        where those disagree the stricter holds.
        """
        limits: dict[str, Limit] = {}
        for copies in tiers:
            settled = set(limits)
            for pointer, raw in copies.items():
                for name, value in unknown(mapping(raw, pointer), settled, pointer).items():
                    place = child(pointer, name)
                    # A copy that cannot be read shows as a conflict.
                    is_copy = name in limits and _as_number(value) is None
                    read = number(value, place) if name in NUMERIC_LIMITS and not is_copy else value
                    limit = Limit(name=name, value=read, pointer=place)
                    limits[name] = _stricter(limits[name], limit) if name in limits else limit
        ranked = sorted(limits.values(), key=lambda limit: limit.name not in NUMERIC_LIMITS)
        given = (pointer for copies in tiers for pointer, raw in copies.items() if mapping(raw, ""))
        return cls(limits=tuple(ranked), pointer=next(given, ""))

    def flat(self) -> dict[str, Any]:
        return {limit.name: limit.value for limit in self.limits}

    def get(self, name: str) -> Any:
        for limit in self.limits:
            if limit.name == name:
                return limit.value
        return None

    def number(self, name: str) -> float | None:
        """A numeric limit, if it is set."""
        return _as_number(self.get(name))


def _as_number(value: Any) -> float | None:
    try:
        limit = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return None if math.isnan(limit) else limit


def _stricter(first: Limit, second: Limit) -> Limit:
    """Of two copies the lower cap or the higher floor. Where a name says neither, the first."""
    one, other = _as_number(first.value), _as_number(second.value)
    if one is None or other is None:
        if repr(first.value) == repr(second.value):
            return first
        if other is not None:
            first, second = second, first
    elif one == other:
        return first
    else:
        words = set(first.name.lower().split("_"))
        is_cap = not words.isdisjoint(("max", "cap", "limit", "allow"))
        if other > one if "min" in words else is_cap and other < one:
            first, second = second, first
    return first.model_copy(update={"conflict": second.value})
