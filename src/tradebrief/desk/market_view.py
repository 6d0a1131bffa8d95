"""One market as it was known at the decision time."""

import math
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from tradebrief.data.dating import is_later
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import Record
from tradebrief.desk.freshness import Hours, age_note
from tradebrief.desk.instrument import measured
from tradebrief.desk.market import MarketReader
from tradebrief.desk.readings import Close, Factors, Regime, Snapshot, Structure
from tradebrief.desk.terms import NO_TERMS, Terms
from tradebrief.prompts.markers import Omission, later

if TYPE_CHECKING:
    from tradebrief.desk.bars import Derived

R = TypeVar("R", bound=Record)

_LABELS = ("trend_state", "vol_state", "regime")
_QUOTE = ("price", "bid", "ask", "funding_rate_pct", "open_interest")
_NEVER_CLOSES = {"stock": False, "future": False, "option": False, "perpetual": True}


class MarketView:
    """`quoted` is the desk's own time, which dates a quote that has none of its own.

    A host's rules read its own nearest levels, so `for_host` keeps those as they were given.
    """

    def __init__(
        self,
        given: MarketReader,
        now: datetime | None,
        quoted: datetime | None,
        *,
        for_host: bool = False,
    ) -> None:
        self._for_host = for_host
        self.given, self.now = given, now
        self.symbol, self.pointer = given.symbol, given.pointer
        self._quoted = quoted

    @lazy_property
    def _quote_is_later(self) -> bool:
        return is_later(self.given.quoted_at or self._quoted, self.now)

    @lazy_property
    def terms(self) -> Terms:
        terms = self.given.terms
        hide = terms is not NO_TERMS and self._quote_is_later
        return terms.model_copy(update=dict.fromkeys(_QUOTE)) if hide else terms

    @property
    def always_open(self) -> bool | None:
        stated = self.given.always_open
        return _NEVER_CLOSES.get(self.terms.kind or "") if stated is None else stated

    @property
    def hours(self) -> Hours:
        return self.terms.calendar or self.always_open

    @lazy_property
    def derived(self) -> "Derived | None":
        """What the closed bars give."""
        if not (bars := self.given.bars) or self.now is None:
            return None
        from tradebrief.desk.bars import derive

        return derive(self.symbol, bars, self.now, self.terms.calendar, f"{self.pointer}/bars")

    @lazy_property
    def _from_bars(self) -> list[Snapshot]:
        """Snapshots for the timeframes that have bars and no snapshot of their own."""
        if self.derived is None:
            return []
        given = {close.timeframe for close in self._closes}
        return [
            Snapshot.read(raw, child(f"{self.pointer}/bars", raw["timeframe"]), symbol=self.symbol)
            for raw in self.derived.snapshots
            if raw["timeframe"] not in given
        ]

    @lazy_property
    def _closes(self) -> list[Close]:
        now = self.now
        return [close for close in self.given.closes if now is None or close.known <= now]

    @property
    def snapshot_count(self) -> int:
        """How many snapshots and series of bars it was given, known or not."""
        return len(self.given.closes) + len(self.given.bars)

    @lazy_property
    def last(self) -> Close | None:
        """The newest bar that has a price. The first listed wins a tie."""
        closes = self._closes + [
            Close(s.timeframe, s.as_of, float(s.values.get("close", math.nan)), s.as_of)
            for s in self._from_bars
        ]
        priced = [close for close in closes if close.close == close.close]
        return max(priced, key=lambda close: close.as_of, default=None)

    @lazy_property
    def price(self) -> float | None:
        """The mark, else the newest close."""
        if self.terms.price is not None:
            return self.terms.price
        if self.last:
            return self.last.close
        summary = self.known(self.given.summary)
        return summary.close if summary and (summary.known or not self._quote_is_later) else None

    @property
    def age(self) -> str:
        """Empty while the newest bar is current."""
        last = self.last
        return (
            age_note(self.symbol, last.timeframe, last.as_of, self.now, self.hours) if last else ""
        )

    def known(self, record: R | None) -> R | None:
        return None if record is None or is_later(record.known, self.now) else record

    @lazy_property
    def labels_are_later(self) -> bool:
        """The first snapshot sets the labels, so they are not known before it is."""
        closes = self.given.closes
        return bool(closes) and is_later(closes[0].known, self.now)

    def label(self, name: str) -> str | None:
        """`trend_state` or `vol_state`."""
        label: str | None = None if self.labels_are_later else getattr(self.given, name)
        return label or (self.derived.labels.get(name) if self.derived else None)

    @property
    def regime(self) -> Regime | None:
        regime = None if self.labels_are_later else self.known(self.given.regime)
        if regime is None and self.derived and (raw := self.derived.labels.get("regime")):
            return Regime.read(raw, f"{self.pointer}/bars")
        return regime

    @property
    def factors(self) -> Factors | None:
        return self.known(self.given.factors)

    def snapshots(self, withheld: list[Omission]) -> list[Snapshot]:
        """The newest known snapshot of each timeframe. What that leaves out joins `withheld`."""
        every, place = self.given.snapshots, self.given.find("snapshots")[1]
        known = [shot for shot in every if not is_later(shot.known, self.now)]
        newest: dict[str, Snapshot] = {}
        for shot in known:
            if shot.timeframe not in newest or shot.as_of > newest[shot.timeframe].as_of:
                newest[shot.timeframe] = shot
        withheld += (
            later(len(every) - len(known), "snapshots", place),
            Omission(len(known) - len(newest), "older snapshots", place),
        )
        if self.derived:
            unfinished = sum(map(len, self.derived.unfinished.values()))
            withheld.append(later(unfinished, "bars", f"{self.pointer}/bars"))
        return [*newest.values(), *self._from_bars]

    def structure(self, withheld: list[Omission], *, tests: bool) -> Structure | None:
        """Its levels as they were known. `tests` reads the recent tests of them too."""
        given = self.given.read_structure(tests=tests)
        structure = self.known(given)
        if given and not structure:
            withheld.append(later(1, "structures", given.pointer))
        elif structure and structure.recent_tests:
            known = tuple(filter(self.known, structure.recent_tests))
            if count := len(structure.recent_tests) - len(known):
                withheld.append(later(count, "tests", f"{structure.pointer}/recent_tests"))
                structure = structure.model_copy(update={"recent_tests": known})
        levels = self.given.levels if structure or not given else ()
        if levels and (price := self.price) is not None:
            place = self.given.find("levels")[1]
            structure = structure or Structure(symbol=self.symbol, pointer=place)
            return structure.measured_from(price, levels)
        if levels:
            withheld.append(Omission(len(levels), "levels with no price", self.pointer))
        if structure is None and self.derived and self.derived.structure:
            place = f"{self.pointer}/bars"
            return Structure.read(self.derived.structure, place, tests=tests, symbol=self.symbol)
        return measured(structure, self.price) if structure and not self._for_host else structure

    def later_parts(self) -> dict[str, str]:
        """The kind of each labelling or quoting field that is withheld, by its pointer."""
        kinds = dict.fromkeys(_LABELS if self.labels_are_later else (), "labels")
        kinds |= dict.fromkeys(_QUOTE if self._quote_is_later else (), "quotes")
        found = {name: self.given.find(name) for name in kinds}
        parts = {at: kinds[name] for name, (raw, at) in found.items() if raw is not None}
        for record, kind in ((self.given.regime, "labels"), (self.given.factors, "exposures")):
            if record and not self.known(record):
                parts[record.pointer] = kind
        return parts
