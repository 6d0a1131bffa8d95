"""What binds one decision, whoever imposed it."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from tradebrief.data.reading import AnyObject, Label, Record, as_label
from tradebrief.desk.symbols import symbol_key
from tradebrief.rules import timeframe_minutes

MODES = ("normal", "conservative", "flatten_only", "emergency")
"""From the least careful."""
EXITS_ONLY = ("flatten_only", "emergency")
EVERY_SYMBOL = "*"
VETO = "Veto: "
"""How a directive that was a judge's veto begins."""

_Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Labelled = BeforeValidator(as_label)
_Category = Annotated[Label, AfterValidator(lambda name: re.sub(r"[\s-]+", "_", name))]
_Amounts = Annotated[dict[str, Annotated[float, Field(ge=0)]], AnyObject]


class Mandate(Record):
    """An absent list allows all, and an empty one nothing. `a & b` is the stricter of two."""

    # The names that a plan or a verdict has for the same things would otherwise bind nothing.
    ALIASES: ClassVar = {
        **{f"allowed_{name}": name for name in ("directions", "timeframes", "templates")},
        "risk_mode": "mode",
        "disabled_trigger_ids": "disabled_triggers",
        "symbol_risk_multipliers": "size_multipliers",
        "max_triggers_per_symbol_per_day": "max_triggers_per_symbol",
        **{name: f"{name}s" for name in ("direction", "timeframe", "template", "directive")},
    }

    directions: Annotated[
        tuple[Annotated[Literal["long", "short"], _Labelled], ...] | None, _Several
    ] = None
    timeframes: Annotated[tuple[str, ...] | None, _Several] = None
    templates: Annotated[tuple[Label, ...] | None, _Several] = None
    disabled_categories: Annotated[tuple[_Category, ...], _Several] = ()
    disabled_triggers: Annotated[tuple[str, ...], _Several] = ()
    mode: Annotated[
        Literal["normal", "conservative", "flatten_only", "emergency"] | None, _Labelled
    ] = None
    size_multipliers: _Amounts = Field(default_factory=dict)
    """A factor on the size of new entries, by symbol. `*` stands for those that are not named."""
    max_trades_per_day: int | None = Field(None, ge=0)
    max_triggers_per_symbol: int | None = Field(None, ge=0)
    cohort_caps: _Amounts = Field(default_factory=dict)
    """The most gross exposure of a cohort, in percent of equity."""
    directives: Annotated[tuple[str, ...], _Several] = ()
    """Free text, which is always shown whole and never parsed."""

    def allows_timeframe(self, timeframe: str) -> bool:
        """`60m` and `1h` are one timeframe."""
        return self.timeframes is None or _length(timeframe) in map(_length, self.timeframes)

    def size_multiplier(self, symbol: str) -> float:
        return self._multiplier(symbol, 1.0)

    def _multiplier(self, symbol: str, otherwise: float) -> float:
        given, key = self.size_multipliers, symbol_key(symbol)
        named = [factor for name, factor in given.items() if symbol_key(name) == key]
        return min(named, default=given.get(EVERY_SYMBOL, otherwise))

    def __and__(self, other: "Mandate | Mapping[str, Any] | None") -> Self:
        if other is None:
            return self
        if not isinstance(other, Mandate):
            other = Mandate.read(other, "/mandate")
        both = (self, other)
        timeframes = self.timeframes and filter(other.allows_timeframe, self.timeframes)
        fields: dict[str, Any] = {
            "directions": _shared(self.directions, other.directions),
            "timeframes": other.timeframes if timeframes is None else tuple(timeframes),
            "templates": _shared(self.templates, other.templates),
            "mode": max(filter(None, (self.mode, other.mode)), key=MODES.index, default=None),
            "size_multipliers": {
                name: min(one._multiplier(name, math.inf) for one in both)
                for name in self.size_multipliers | other.size_multipliers
            },
            "cohort_caps": {
                name: min(one.cohort_caps.get(name, math.inf) for one in both)
                for name in self.cohort_caps | other.cohort_caps
            },
            "other": other.other | self.other,
            "pointer": self.pointer or other.pointer,
        }
        for name in ("disabled_categories", "disabled_triggers", "directives"):
            fields[name] = tuple(dict.fromkeys(getattr(self, name) + getattr(other, name)))
        for name in ("max_trades_per_day", "max_triggers_per_symbol"):
            caps = [cap for one in both if (cap := getattr(one, name)) is not None]
            fields[name] = min(caps, default=None)
        return type(self)(**fields)

    __rand__ = __and__


def stricter_mode(*modes: str | None) -> str:
    """The most careful of `modes`. A word of the user's own outranks only `normal`."""
    given = filter(None, modes)
    return max(given, key=lambda m: MODES.index(m) if m in MODES else 0.5, default="normal")


def _length(timeframe: str) -> object:
    return timeframe_minutes(timeframe.strip()) or timeframe


def _shared(one: Iterable[str] | None, other: Iterable[str] | None) -> Iterable[str] | None:
    if one is None or other is None:
        return other if one is None else one
    return tuple(name for name in one if name in other)
