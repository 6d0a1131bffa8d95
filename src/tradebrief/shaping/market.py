"""What is known about one symbol's market, and the triggers that trade it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.reading import Model, Pointer, Record, Time, mapping, number, sequence, unknown
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk.symbols import symbol_key
from tradebrief.prompts.markers import Omission
from tradebrief.rules.identifiers import SNAPSHOT_FIELDS

HOST_FIELDS = frozenset(SNAPSHOT_FIELDS)
_IDENTITY = ("symbol", "timeframe", "as_of")


class Snapshot(Record):
    """One symbol's indicators on one timeframe. `values` holds the user's own as well."""

    symbol: str
    timeframe: str
    as_of: Time
    values: dict[str, float | bool | str]

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields = mapping(raw, pointer)
        if fields.get("close") is None:
            raise InputError(f"{pointer}/close", "is missing; add it")
        values: dict[str, Any] = {k: v for k, v in fields.items() if type(v) is float and v == v}
        nested = {}
        for key in sorted(fields.keys() - values.keys() - set(_IDENTITY), key=str):
            if (value := fields[key]) is None:
                continue
            if key in HOST_FIELDS or (fields_of(value) is None and entries_of(value) is None):
                value = _indicator(key, value, pointer)
                if value == value:
                    values[str(key)] = value
            else:
                nested[key] = value
        known = {key: fields[key] for key in _IDENTITY if fields.get(key) is not None}
        other = unknown(nested, (), pointer)
        return cls.checked(
            {**given, **known, "values": values, "other": other, "pointer": pointer}, pointer
        )


def _indicator(key: str, value: Any, pointer: str) -> float | bool | str:
    if isinstance(value, bool):
        return value
    if key in HOST_FIELDS or hasattr(value, "__float__"):
        return number(value, child(pointer, key))
    return str(getattr(value, "value", value))


class LevelTest(Record):
    """What happened when price met a level."""

    timestamp: Time | None = None
    level: float
    side: str = ""
    result: str = ""
    attempts: int | None = None
    price_close: float | None = None
    window: str | None = None


class Structure(Record):
    """Swings, supports and resistances."""

    timestamp: Time | None = None
    symbol: str
    timeframe: str | None = None
    trend: str | None = None
    last_swing_high: float | None = None
    last_swing_low: float | None = None
    nearest_support: float | None = None
    nearest_resistance: float | None = None
    distance_to_support_pct: float | None = None
    distance_to_resistance_pct: float | None = None
    support_levels: tuple[float, ...] = ()
    resistance_levels: tuple[float, ...] = ()
    recent_tests: tuple[LevelTest, ...] = ()

    @property
    def levels(self) -> list[float]:
        """Every price that the structure names."""
        named = self.nearest_support, self.nearest_resistance
        swings = self.last_swing_high, self.last_swing_low
        tested = (price for test in self.recent_tests for price in (test.level, test.price_close))
        listed = *self.support_levels, *self.resistance_levels
        return [level for level in (*named, *swings, *tested, *listed) if level is not None]


def read_structure(
    raw: object, pointer: str, symbol: str, now: datetime | None, *, tests: bool = True
) -> tuple[Structure | None, list[Omission]]:
    """A structure as far as it was known at `now`, and what came later."""
    place = f"{pointer}/recent_tests"
    entries = sequence(mapping(raw, pointer).get("recent_tests"), place) if tests else ()
    every = [LevelTest.read(test, f"{place}/{index}") for index, test in enumerate(entries)]
    known = [test for test in every if not is_later(test.timestamp, now)]
    structure = Structure.read(raw, pointer, symbol=symbol, recent_tests=known)
    if is_later(structure.timestamp, now):
        return None, [later(1, "structures", pointer)]
    return structure, [later(len(every) - len(known), "tests", place)] if known != every else []


def is_later(moment: datetime | None, now: datetime | None) -> bool:
    """Whether something lies after the decision time. What is undated counts as known."""
    return moment is not None and now is not None and moment > now


def time_order(moment: datetime | None) -> tuple[datetime, ...]:
    """A sort key: oldest first, with what is undated before it."""
    return () if moment is None else (moment,)


def later(count: int, kind: str, pointer: str) -> Omission:
    return Omission(count, f"{kind} from after the decision time", pointer)


class Trigger(Record):
    """A rule of the current plan."""

    id: str
    symbol: str
    timeframe: str
    direction: str
    category: str | None = None
    confidence_grade: str | None = None
    entry_rule: str = ""
    exit_rule: str = ""
    hold_rule: str | None = None
    stop_loss_pct: float | None = None
    exit_fraction: float | None = None

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.entry_rule, self.exit_rule, self.hold_rule)))


def never_fires(rule: str) -> bool:
    """Whether a rule is switched off, as an exit trigger's entry rule is."""
    return rule.strip().lower() in ("", "false")


class Regime(Record):
    regime: str
    confidence: float | None = None
    primary_signals: tuple[str, ...] = ()
    conflicting_signals: tuple[str, ...] = ()


class Factors(Record):
    """A symbol's factor exposure. Betas to further factors are in `other`."""

    symbol: str
    beta_market: float | None = None
    idiosyncratic_vol: float | None = None
    r2: float | None = None
    window: int | str | None = None


class Instrument(Model):
    """Everything about one symbol. It cannot hold another symbol's data."""

    symbol: str
    snapshots: tuple[Snapshot, ...]
    trend_state: str | None = None
    vol_state: str | None = None
    regime: Regime | None = None
    structure: Structure | None = None
    factors: Factors | None = None
    quantity: float = 0.0
    """The open position; negative is short."""
    triggers: tuple[Trigger, ...] = ()
    always_open: bool | None = None
    """Whether its market never closes. By default this is told from the symbol."""
    pointer: Pointer = ""
    other: dict[str, Any] = Field(default_factory=dict)
    withheld: tuple[Omission, ...] = ()

    @model_validator(mode="after")
    def _one_symbol(self) -> Self:
        parts = {
            "snapshots": self.snapshots,
            "structure": [self.structure],
            "factors": [self.factors],
            "triggers": self.triggers,
        }
        require_symbol(self.symbol, parts)
        return self


def require_symbol(symbol: str, parts: Mapping[str, Any]) -> None:
    """Refuse any of `parts` that belongs to another symbol."""
    for name, records in parts.items():
        for record in filter(None, records):
            if record.symbol != symbol and symbol_key(record.symbol) != symbol_key(symbol):
                raise ValueError(
                    f"{name} of {record.symbol[:40]!r} cannot be given to {symbol[:40]!r}; "
                    "put them under their own symbol, and escalate it if it must be seen"
                )


class Peer(Model):
    """All that a prompt says of a symbol that it does not decide on."""

    symbol: str
    close: float | None = None
    trend_state: str | None = None
    vol_state: str | None = None
    regime: str | None = None
    exposure_pct: float | None = None
    """Signed position value as a share of equity."""
    age: str = ""
    """Empty while its newest bar is current."""
