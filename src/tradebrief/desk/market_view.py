"""One market as it was known at the decision time."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from tradebrief.data.dating import is_later
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import Record
from tradebrief.desk.freshness import Hours, age_note
from tradebrief.desk.instrument import measured, price_of
from tradebrief.desk.market import MarketReader
from tradebrief.desk.readings import Close, Factors, Regime, Snapshot, Structure, newest_priced
from tradebrief.desk.terms import NO_TERMS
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
        self._for_host, self._quoted = for_host, quoted
        self.given, self.now = given, now
        self.symbol, self.pointer, self.terms = given.symbol, given.pointer, given.terms
        if self.terms is not NO_TERMS and self._quote_is_later:
            self.terms = self.terms.model_copy(update=dict.fromkeys(_QUOTE))
        closes = given.closes
        self._known = [bar for bar in closes if not is_later(bar.known, now)]
        self.labels_are_later = bool(closes) and is_later(closes[0].known, now)
        """The first snapshot sets the labels, so they are not known before it is."""

    @property
    def _quote_is_later(self) -> bool:
        return is_later(self.given.quoted_at or self._quoted, self.now)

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

        place, terms = f"{self.pointer}/bars", self.terms
        mark = None if terms.kind == "option" else terms.price  # An option may double in a day.
        return derive(self.symbol, bars, self.now, terms.calendar, place, mark)

    @property
    def splits(self) -> list[datetime]:
        """When the splits that its bars declare took effect."""
        rows = (row for rows in self.given.bars.values() for row in rows if row.get("split"))
        times = (datetime.fromisoformat(row["time"]) for row in rows)
        return [time for time in times if not is_later(time, self.now)]

    @lazy_property
    def _computed(self) -> dict[str, Close]:
        """A snapshot for each timeframe that has bars and no known snapshot of its own."""
        given, place = {bar.timeframe for bar in self._known}, f"{self.pointer}/bars"
        return {
            raw["timeframe"]: Close.read(raw, child(place, raw["timeframe"]))
            for raw in (self.derived.snapshots if self.derived else ())
            if raw["timeframe"] not in given
        }

    @lazy_property
    def bars(self) -> Mapping[str, Close]:
        """Each timeframe's newest known snapshot, unread."""
        newest: dict[str, Close] = {}
        for bar in self._known:
            if bar.as_of > newest.setdefault(bar.timeframe, bar).as_of:
                newest[bar.timeframe] = bar
        return newest | self._computed

    def snapshot(self, timeframe: str) -> Snapshot:
        """All of one of `bars`."""
        if timeframe in self._computed:
            return Snapshot.of(self._computed[timeframe], symbol=self.symbol)
        return self.given.snapshot(self.bars[timeframe])

    @property
    def snapshot_count(self) -> int:
        """How many snapshots and series of bars it was given, known or not."""
        return len(self.given.closes) + len(self.given.bars)

    @lazy_property
    def last(self) -> Close | None:
        known = self._known
        return newest_priced([*known, *self._computed.values()] if self.given.bars else known)

    @property
    def price(self) -> float | None:
        """The mark, else the newest close, else its summary's."""
        last = self.last if self.terms.price is None else None  # A mark spares deriving the bars.
        if (price := price_of(self.terms, last)) is not None:
            return price
        summary = self.known(self.given.summary)
        return summary.close if summary and (summary.known or not self._quote_is_later) else None

    @property
    def age(self) -> str:
        """Empty while the newest bar is current."""
        if (last := self.last) is None or last.as_of == self.now:
            return ""
        return age_note(self.symbol, last.timeframe, last.as_of, self.now, self.hours)

    def known(self, record: R | None) -> R | None:
        return None if record is None or is_later(record.known, self.now) else record

    def label(self, name: str) -> str | None:
        """`trend_state` or `vol_state`."""
        label = None if self.labels_are_later else self.given.label(name)
        return label or (self.derived.labels.get(name) if self.derived else None)

    @property
    def regime_name(self) -> str | None:
        if not self.labels_are_later and (name := self.given.regime_name(self.now)) is not None:
            return name
        return regime.regime if self.derived and (regime := self.regime) else None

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
        known, place = len(self._known), self.given.find("snapshots")[1]
        withheld += (
            later(len(self.given.closes) - known, "snapshots", place),
            Omission(known + len(self._computed) - len(self.bars), "older snapshots", place),
        )
        if self.derived:
            unfinished = sum(map(len, self.derived.unfinished.values()))
            withheld.append(later(unfinished, "bars", f"{self.pointer}/bars"))
        return [self.snapshot(timeframe) for timeframe in self.bars]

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
        if self.terms is not self.given.terms:
            kinds |= dict.fromkeys(_QUOTE, "quotes")
        for name, kind in (("regime", "labels"), ("factors", "exposures")):
            if is_later(self.given.known_of(name), self.now):
                kinds[name] = kind
        found = {name: self.given.find(name) for name in kinds}
        return {at: kinds[name] for name, (raw, at) in found.items() if raw is not None}
