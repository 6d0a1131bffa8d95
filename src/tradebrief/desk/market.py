"""One market of the desk."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from tradebrief.data.dating import is_later, known_at, known_from
from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    Model,
    as_label,
    each,
    from_table,
    is_absent,
    mapping,
    number,
    own_fields,
    required,
    sequence,
    text,
    unknown,
)
from tradebrief.data.values import fields_of
from tradebrief.desk.lazy import Lazy
from tradebrief.desk.readings import Close, Factors, Regime, Snapshot, Structure, Summary
from tradebrief.desk.terms import NO_TERMS, Terms
from tradebrief.rules.identifiers import STATE_NAMES

_TERMS = frozenset(Terms.model_fields)

Bars = tuple[dict[str, Any], ...]


class Market(Terms, Lazy):
    """A market's terms, its quote and what is measured of it. Only the symbol is required."""

    symbol: str
    snapshots: tuple[Snapshot, ...] = ()
    bars: dict[str, Bars] = Field(default_factory=dict)
    """By timeframe, stamped at the open. They give the snapshots, levels and labels not given."""
    levels: tuple[float, ...] = ()
    """Supports and resistances. The current price decides which is which."""
    trend_state: str | None = None
    vol_state: str | None = None
    regime: Regime | None = None
    structure: Structure | None = None
    factors: Factors | None = None
    summary: Summary | None = None

    if TYPE_CHECKING:
        reader: "MarketReader"

    @classmethod
    def _reader_of(cls, fields: Mapping[str, Any]) -> "MarketReader":
        return MarketReader(fields, "")


class MarketReader:
    """Reads a market's fields from desk JSON. An adapter overrides those kept elsewhere."""

    KEYS: ClassVar[Mapping[str, str]] = {name: name for name in own_fields(Market)}
    """The key under which the source holds each field."""
    always_open: bool | None = None
    """Whether the market never closes, for a source that says so and names no calendar."""

    def __init__(self, raw: object, pointer: str) -> None:
        self.fields = fields = mapping(raw, pointer)
        self.pointer = pointer
        self.symbol = required(text, fields, "symbol", pointer)
        stated = fields.get("known_at")
        self.known = None if is_absent(stated) else known_from(stated, f"{pointer}/known_at")
        """Only this withholds a whole market. Any other time that it has is that of its quote."""
        self._snapshots: dict[str, Snapshot] = {}

    def field(self, name: str) -> Any:
        if name in STATE_NAMES:
            return self.label(name)
        if name == "known_at":
            return self.known
        return getattr(self.terms if name in _TERMS else self, name)

    def find(self, name: str) -> tuple[Any, str]:
        """A field as the source holds it, and its pointer."""
        key = self.KEYS.get(name)
        return (self.fields.get(key), f"{self.pointer}/{key}") if key else (None, self.pointer)

    @lazy_property
    def terms(self) -> Terms:
        given = {
            k: v
            for k in _TERMS.intersection(self.fields)
            if k in self.KEYS and (v := from_table(self.fields[k])) is not None
        }
        return Terms.checked(given, self.pointer) if given else NO_TERMS

    @lazy_property
    def other(self) -> dict[str, Any]:
        return unknown(self.fields, (*self.KEYS.values(), "known_at"), self.pointer)

    @property
    def quoted_at(self) -> datetime | None:
        return known_at(self.fields)

    @lazy_property
    def closes(self) -> list[Close]:
        """A glance at each snapshot, which is all that a peer needs."""
        (raw, place), calendar = self.find("snapshots"), self.terms.calendar
        listed = enumerate(sequence(raw, place))
        return [Close.read(entry, f"{place}/{n}", calendar) for n, entry in listed]

    @property
    def snapshots(self) -> tuple[Snapshot, ...]:
        return tuple(map(self.snapshot, self.closes))

    def snapshot(self, glance: Close) -> Snapshot:
        """All of one of `closes`."""
        if (place := glance.pointer) not in self._snapshots:
            # The caller's row is read a second time here, and may by now hold a later bar.
            bar = Close.read(glance.fields, place, self.terms.calendar)
            if bar.known != glance.known:
                raise InputError(place, "has changed since this desk was made; make a new desk")
            self._snapshots[place] = Snapshot.of(bar, symbol=self.symbol)
        return self._snapshots[place]

    @lazy_property
    def bars(self) -> dict[str, Bars]:
        raw, place = self.find("bars")
        if raw is None:
            return {}
        if not isinstance(raw, Mapping):
            raise InputError(place, 'give them by timeframe, as in {"1d": bars}')
        from tradebrief.desk.bars import read_bars

        return {str(name): read_bars(rows, child(place, name)) for name, rows in raw.items()}

    @lazy_property
    def levels(self) -> tuple[float, ...]:
        return each(number, *self.find("levels"))

    def label(self, name: str) -> str | None:
        """`trend_state` or `vol_state`."""
        raw = self.fields.get(name)
        if type(raw) is not str:
            if is_absent(raw):
                return None
            raw = str(raw) if isinstance(raw, int | float) else text(raw, self.find(name)[1])
        label: str = as_label(raw)
        return label

    @lazy_property
    def regime(self) -> Regime | None:
        raw, place = self.find("regime")
        given = {"regime": raw} if isinstance(raw, str) else raw
        return None if raw is None else Regime.read(given, place)

    def regime_name(self, now: datetime | None) -> str | None:
        """All that a peer needs of its regime, if that was known. The rest is left unread."""
        raw = self.find("regime")[0]
        if (fields := _fields(raw)) is not None:
            raw = None if is_later(known_at(fields), now) else fields.get("regime")
        return name if isinstance(name := as_label(raw), str) else None

    def known_of(self, name: str) -> datetime | None:
        """When the record in a field became known, without reading it."""
        return known_at(_fields(self.find(name)[0]) or {})

    @lazy_property
    def structure(self) -> Structure | None:
        return self.read_structure(tests=True)

    def read_structure(self, *, tests: bool) -> Structure | None:
        """Its recent tests are most of a structure's size, and few prompts show them."""
        raw, place = self.find("structure")
        return None if raw is None else Structure.read(raw, place, tests=tests, symbol=self.symbol)

    @lazy_property
    def factors(self) -> Factors | None:
        raw, place = self.find("factors")
        return None if raw is None else Factors.read(raw, place, symbol=self.symbol)

    @lazy_property
    def summary(self) -> Summary | None:
        raw, place = self.find("summary")
        return None if raw is None else Summary.read(raw, place)


def _fields(raw: object) -> Mapping[Any, Any] | None:
    """Those of an object, or of one of our own records as a user would write it."""
    if type(raw) is dict:
        return raw
    return raw.flat() if isinstance(raw, Model) else fields_of(raw)
