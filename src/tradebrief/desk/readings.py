"""What is measured of a market: indicators, levels, regime and factors."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import model_validator

from tradebrief.data.dating import known_at
from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    Dated,
    Label,
    Record,
    Time,
    each,
    mapping,
    number,
    required,
    text,
    unknown,
)
from tradebrief.data.times import exact_time, is_bare_date, read_time
from tradebrief.data.values import entries_of, fields_of, is_null
from tradebrief.desk.calendars import day_end
from tradebrief.rules.identifiers import SNAPSHOT_FIELDS

STANDARD_FIELDS = frozenset(SNAPSHOT_FIELDS)
_AS_THEY_ARE = frozenset((float, bool))
_IDENTITY = frozenset(("symbol", "timeframe", "as_of", "known_at"))
_UNDATING = (STANDARD_FIELDS | _IDENTITY) - {"known_at"}
"""The usual keys of a snapshot, none of which can make it known later than its `as_of`."""


class Close(NamedTuple):
    """The few fields of a snapshot that are read for every symbol, and where to find the rest."""

    timeframe: str
    as_of: datetime
    close: float
    known: datetime
    fields: Mapping[str, Any]
    pointer: str

    @classmethod
    def read(cls, raw: object, pointer: str, calendar: str | None = None) -> Self:
        """A bare date stands for the end of that day's session on `calendar`."""
        fields = raw if type(raw) is dict else mapping(raw, pointer)
        timeframe, close, stated = fields.get("timeframe"), fields.get("close"), fields.get("as_of")
        if type(timeframe) is not str or type(close) is not float:
            timeframe = required(text, fields, "timeframe", pointer)
            close = required(number, fields, "close", pointer)
        if type(stated) is not str or (as_of := exact_time(stated)) is None:
            as_of = required(read_time, fields, "as_of", pointer)
            if is_bare_date(stated):
                as_of = day_end(as_of.date(), calendar)
        known = None if _UNDATING.issuperset(fields) else known_at(fields, is_dated=True)
        return cls(timeframe, as_of, close, known or as_of, fields, pointer)


class Snapshot(Record):
    """One symbol's indicators on one timeframe. `values` holds the user's own as well."""

    symbol: str = ""
    timeframe: str
    as_of: Time
    values: dict[str, float | bool | str]

    @property
    def known(self) -> datetime:
        return self.known_at or self.as_of

    @property
    def close(self) -> float:
        """NaN where the bar has no price."""
        return float(self.values.get("close", math.nan))

    def flat(self) -> dict[str, Any]:
        fields = {name: part for name, part in super().flat().items() if name != "values"}
        return {**fields, "close": math.nan, **self.values}

    @model_validator(mode="before")
    @classmethod
    def _from_keywords(cls, fields: Any) -> Any:
        """Lets a user write `Snapshot(timeframe="1h", as_of=..., close=100, rsi_14=55)`."""
        loose = isinstance(fields, dict) and "values" not in fields
        return vars(cls.read(fields, "")) if loose else fields

    @classmethod
    def read(cls, raw: object, pointer: str, **given: Any) -> Self:
        return cls.of(Close.read(raw, pointer), **given)

    @classmethod
    def of(cls, bar: Close, **given: Any) -> Self:
        """All of the snapshot that `bar` is a glance at."""
        fields, pointer = bar.fields, bar.pointer
        values, nested = dict(fields), {}
        for key in _IDENTITY:
            values.pop(key, None)
        for key in [k for k, v in values.items() if type(v) not in _AS_THEY_ARE or v != v]:
            if is_null(value := values.pop(key)):
                continue
            is_nested = fields_of(value) is not None or entries_of(value) is not None
            if is_nested and key not in STANDARD_FIELDS:
                nested[key] = value
            elif (value := _indicator(key, value, pointer)) == value:
                values[str(key)] = value
        read = {"timeframe": bar.timeframe, "as_of": bar.as_of, "values": values}
        if bar.known != bar.as_of:
            read["known_at"] = bar.known
        if fields.get("symbol") is not None:
            read["symbol"] = fields["symbol"]
        other = unknown(nested, (), pointer) if nested else {}
        return cls.checked({**given, **read, "other": other, "pointer": pointer}, pointer)


Bar = TypeVar("Bar", bound=Close | Snapshot)


def newest_priced(bars: Iterable[Bar]) -> Bar | None:
    """The newest bar that has a price. The first listed wins a tie."""
    found = None
    for bar in bars:
        if bar.close == bar.close and (found is None or bar.as_of > found.as_of):
            found = bar
    return found


def _indicator(key: str, value: Any, pointer: str) -> float | bool | str:
    if key in STANDARD_FIELDS or (hasattr(value, "__float__") and not _is_time(value)):
        return number(value, child(pointer, key))
    return str(getattr(value, "value", value) if isinstance(value, Enum) else value)


def _is_time(value: Any) -> bool:
    return getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M")


class LevelTest(Dated):
    """What happened when price met a level."""

    level: float
    side: str = ""
    result: str = ""
    attempts: int | None = None
    price_close: float | None = None
    window: str | None = None


class Structure(Dated):
    """Swings, supports and resistances."""

    symbol: str = ""
    timeframe: str | None = None
    trend: Label | None = None
    last_swing_high: float | None = None
    last_swing_low: float | None = None
    nearest_support: float | None = None
    nearest_resistance: float | None = None
    distance_to_support_pct: float | None = None
    distance_to_resistance_pct: float | None = None
    support_levels: tuple[float, ...] = ()
    resistance_levels: tuple[float, ...] = ()
    recent_tests: tuple[LevelTest, ...] = ()

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        """`tests=False` leaves its recent tests unread."""
        fields = mapping(raw, pointer)
        listed = fields.get("recent_tests") if given.pop("tests", True) else None
        read = each(LevelTest.read, listed, f"{pointer}/recent_tests")
        return super().read(fields, pointer, **given, recent_tests=read)

    @property
    def levels(self) -> list[float]:
        """Every price that the structure names."""
        named = self.nearest_support, self.nearest_resistance
        swings = self.last_swing_high, self.last_swing_low
        tested = (price for test in self.recent_tests for price in (test.level, test.price_close))
        listed = *self.support_levels, *self.resistance_levels
        return [level for level in (*named, *swings, *tested, *listed) if level is not None]

    def measured_from(self, price: float, more: Iterable[float] = ()) -> Self:
        """With each level on the side of `price` where it lies, and the distances from there."""
        given = (self.nearest_support, self.nearest_resistance, *self.support_levels)
        every = (*given, *self.resistance_levels, *more)
        levels = sorted({level for level in every if level is not None and math.isfinite(level)})
        # A level at the price itself keeps the side that it was given.
        overhead = price in (self.nearest_resistance, *self.resistance_levels)
        below = [level for level in levels if level < price or (level == price and not overhead)]
        above = levels[len(below) :]
        support, resistance = max(below, default=None), min(above, default=None)

        def distance(level: float | None) -> float | None:
            return (price - level) / price * 100 if level is not None and price > 0 else None

        measured = {
            "nearest_support": support,
            "nearest_resistance": resistance,
            "distance_to_support_pct": distance(support),
            "distance_to_resistance_pct": distance(resistance),
            "support_levels": tuple(below),
            "resistance_levels": tuple(above),
        }
        return self.model_copy(update=measured)


class Regime(Record):
    regime: Label
    confidence: float | None = None
    primary_signals: tuple[str, ...] = ()
    conflicting_signals: tuple[str, ...] = ()


class Factors(Record):
    """A symbol's factor exposure. Betas to further factors are in `other`."""

    symbol: str = ""
    beta_market: float | None = None
    idiosyncratic_vol: float | None = None
    r2: float | None = None
    window: int | str | None = None


class Summary(Record):
    """A few of a symbol's indicators, with no timeframe or time of their own."""

    close: float | None = None
    rsi_14: float | None = None
    trend_state: Label | None = None
    vol_state: Label | None = None
    sma_relation: str | None = None
