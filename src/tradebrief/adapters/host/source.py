"""What the host's two kinds of state share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar

from tradebrief.data.dating import known_from
from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.reading import each, leniently, mapping, number, required
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk import Fill, Structure
from tradebrief.desk.advice import Note
from tradebrief.desk.keyed import BySymbol
from tradebrief.desk.market import MarketReader
from tradebrief.desk.source import SHARED_KEYS, Source
from tradebrief.desk.terms import NO_TERMS

Keyed = Mapping[str, Sequence[BySymbol]]
"""For each field that a host keeps apart from its markets, its copies, the freshest first."""

# The paper trader's structure. Its ladders repeat its levels, and the rest is bookkeeping.
_LEVEL_LIST_KEYS = (
    *("snapshot_id", "snapshot_hash", "snapshot_version", "generated_at_ts", "data_source"),
    *("source_timeframe", "reference_price", "reference_atr", "levels", "ladders", "quality"),
)


class HostSource(Source):
    """The keys that a desk shares with a host's state are read as a desk's, and no others."""

    engine = "host"
    portfolio_keys: ClassVar[tuple[str, ...]] = (
        "portfolio",
        "cohorts",
        "allocations",
        "envelope",
        "risk_params",
    )

    def __init__(self, document: Mapping[str, Any]) -> None:
        super().__init__({key: document[key] for key in SHARED_KEYS.intersection(document)})
        self.document = document
        vars(self)["plain_document"] = document

    @classmethod
    def plain_time(cls, document: Mapping[str, Any]) -> datetime | None:
        """The decision time of a state that cannot be read as a desk."""
        raise NotImplementedError

    @lazy_property
    def context(self) -> Any:
        names = Counter(note.name for note in self.notes)
        return {n.name if names[n.name] == 1 else n.pointer: n.value for n in self.notes} or None

    @lazy_property
    def guidance(self) -> Any:
        return {
            note.name: note.value for note in filter(None, (*self.guidance_notes, self.listing))
        } or None

    @lazy_property
    def guidance_notes(self) -> list[Note]:
        return []


class HostMarket(MarketReader):
    """Reads either kind of `market_structure` entry. The second kind is a list of levels."""

    def __init__(self, raw: object, pointer: str, keyed: Keyed) -> None:
        super().__init__(raw, pointer)
        self._keyed = keyed
        self.terms, self.bars = NO_TERMS, {}

    def find(self, name: str) -> tuple[Any, str]:
        for part in self._keyed.get(name, ()):
            if found := part.get(self.symbol):
                return found
        return super().find(name)

    def read_structure(self, *, tests: bool) -> Structure | None:
        raw, place = self.find("structure")
        if "reference_price" not in (fields := mapping(raw, place)):
            return super().read_structure(tests=tests)
        empty = [key for key, value in fields.items() if isinstance(value, list) and not value]
        given = dict.fromkeys((*_LEVEL_LIST_KEYS, *empty)) | {
            "timeframe": fields.get("source_timeframe")
        }
        return Structure.read(fields, place, tests=False, symbol=self.symbol, **given)

    @lazy_property
    def levels(self) -> tuple[float, ...]:
        raw, place = self.find("structure")
        fields = mapping(raw, place)
        listed = fields.get("levels") if "reference_price" in fields else None
        return each(_price, listed, f"{place}/levels")


def _price(level: object, pointer: str) -> float:
    return required(number, mapping(level, pointer), "price", pointer)


def newest(key: str, *holders: object) -> datetime | None:
    """The newest time under `key` that can be read, in the records of these lists or objects."""
    times = []
    for holder in holders:
        for record in entries_of(holder) or (fields_of(holder) or {}).values():
            with suppress(InputError):
                times.append(known_from((fields_of(record) or {}).get(key)))
    return max(times, default=None)


def read_fill(raw: object, pointer: str, **given: object) -> Fill:
    loose = ("time", "date", "id", "fee", "commission", "fee_currency")
    return leniently(Fill.read, raw, pointer, loose, **given)
