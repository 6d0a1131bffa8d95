"""Reading a desk's parts, each on first use. An adapter overrides those that it keeps elsewhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches
from typing import Any, ClassVar, NamedTuple, TypeVar

from tradebrief.data.errors import InputError
from tradebrief.data.files import check_nesting
from tradebrief.data.lazy import lazy_property
from tradebrief.data.memo import recall
from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    as_label,
    each,
    is_empty,
    mapping,
    number,
    optional,
    text,
    unknown,
)
from tradebrief.data.secrets import scrub
from tradebrief.data.series import later_rows
from tradebrief.data.times import is_bare_date, read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk import origins
from tradebrief.desk.account import Account, Fill, Order, Position
from tradebrief.desk.advice import Adjustment, Feedback, Note, Screening, notes_of
from tradebrief.desk.history import Memory, Report, Review
from tradebrief.desk.keyed import BySymbol, Rows, RowsBySymbol, named_rows
from tradebrief.desk.limits import Envelope
from tradebrief.desk.mandate import Mandate
from tradebrief.desk.market import Market, MarketReader
from tradebrief.desk.symbols import Symbols
from tradebrief.desk.triggers import Trigger
from tradebrief.desk.writing import written
from tradebrief.prompts.markers import Omission

T = TypeVar("T")

FORMAT = 1
SHARED_KEYS = frozenset(("mandate", "portfolio_mode", "allocations", "cohorts", "returns"))
"""What a host's state may carry under the same keys as a desk."""
STRATEGIST_PARTS = ("advice", "adjustments", "screening", "guidance", "report", "memory")
"""What only a strategist's prompt shows."""

_KEYS = SHARED_KEYS | {
    *("desk", "time", "account", "rates", "markets", "positions", "orders", "fills", "triggers"),
    *("limits", "engine", "review", "advice", "adjustments", "screening", "guidance", "report"),
    *("memory", "context", "warnings"),
}
# These read the same however they were spelled, so that a desk and its JSON give one prompt.
_RESPELLED = ("orders", "fills", "triggers", "adjustments", "mandate", "screening", "rates")


class Pick(NamedTuple):
    """A recommended symbol, as it is spelled where it is recommended."""

    symbol: str
    pointer: str


class Source:
    """Desk JSON. Each field of `Desk` is an attribute here, and the rest say where things lie."""

    origins: Mapping[str, str] = origins.DESK
    containers: tuple[str, ...] = ("/account", "/context")
    """Objects whose own time is bookkeeping, and does not date what they hold."""
    typed: Iterable[str] = (
        "/desk",
        "/warnings",
        "/time",
        "/account",
        "/markets",
        "/positions",
        "/limits",
        "/advice",
    )
    """What the assistant has sections for. It shows the rest of the document as it is."""
    portfolio_keys: ClassVar[tuple[str, ...]] = (
        *("account", "positions", "orders", "rates", "limits", "mandate", "cohorts", "allocations"),
    )
    """The top-level keys under which a prompt that sees the account may see every symbol."""
    misnamed: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    """For a list's pointer, the truer names of its records' fields."""
    is_private = False
    """Whether only our own code sees this desk."""
    desk, pointer, known_at = FORMAT, "", None

    def __init__(self, root: Mapping[str, Any]) -> None:
        self.root = root
        self.document = root
        """What the user passed, which pointers lead into."""

    def recall(self, read: Callable[..., T], *data: Any) -> T:
        """What rarely changes is shared between builds, but never with a desk that a user holds."""
        return recall(read, *data) if self.is_private else read(*data)

    def field(self, name: str) -> Any:
        return getattr(self, name)

    @lazy_property
    def plain_document(self) -> Mapping[str, Any]:
        """The document with any of our own classes in it as desk JSON has them."""
        check_nesting(self.document, "/")
        parts = {
            key: self.field(key) if key in _RESPELLED else part
            for key, part in self.document.items()
        }
        fields: dict[str, Any] = written(parts)
        return fields

    def origin(self, part: str) -> str:
        return self.origins.get(part, "/")

    def count_given(self, parts: Iterable[str]) -> int:
        """How many of these parts were given, for a role that never reads them."""
        return sum([not all(map(is_empty, self._as_given(part))) for part in parts])

    def _as_given(self, part: str) -> Sequence[object]:
        """Whatever the document holds of a part."""
        return [self.root.get(part)]

    def check(self) -> None:
        """Refuse a document that lacks what every desk needs."""
        if (version := self.root.get("desk", FORMAT)) not in (FORMAT, str(FORMAT)):
            problem = f"is format {str(version)[:20]}, and this release reads format {FORMAT}"
            raise InputError("/desk", f"{problem}; upgrade tradebrief, or write {FORMAT}")
        for key in ("time", "account", "markets"):
            if key not in self.root:
                raise InputError(f"/{key}", "is missing; a desk needs time, account and markets")
        if "equity" not in mapping(self.root["account"], "/account"):
            raise InputError("/account/equity", "is missing; add it")

    @lazy_property
    def time(self) -> datetime | None:
        return self._decision_time(self.root.get("time"), "/time")

    def _decision_time(self, stated: object, place: str) -> datetime | None:
        """The stated time, else the newest snapshot's.

        A bare date means the start of that day, so that nothing of it is seen early. But where
        the snapshots have only dates too, it can only mean that the day's bar is complete.
        """
        if stated is not None and not is_bare_date(stated):
            return read_time(stated, place)
        closes = [close for market in self.readers for close in market.closes]
        if stated is None:
            return max([close.known for close in closes], default=None)
        start = read_time(stated, place)
        written = [close.fields["as_of"] for close in closes]
        pairs = zip(closes, written, strict=True)
        ends = [close.as_of for close, day in pairs if read_time(day) == start]
        return max(ends) if ends and all(map(is_bare_date, written)) else start

    @lazy_property
    def account(self) -> Account:
        return Account.read(self.root.get("account"), "/account")

    @lazy_property
    def rates(self) -> dict[str, float]:
        given = unknown(mapping(self.root.get("rates"), "/rates"), (), "/rates")
        return {name: number(rate, child("/rates", name)) for name, rate in given.items()}

    @lazy_property
    def readers(self) -> Sequence[MarketReader]:
        return distinct(each(MarketReader, self.root.get("markets"), "/markets"))

    @property
    def markets(self) -> tuple[Market, ...]:
        return tuple(map(Market.over, self.readers))

    @lazy_property
    def symbols(self) -> Symbols:
        return Symbols([reader.symbol for reader in self.readers])

    @lazy_property
    def positions(self) -> tuple[Position, ...] | None:
        raw = self.root.get("positions")
        if raw is None or fields_of(raw) is not None:
            return None if raw is None else self._quantities(raw, "/positions")
        rows = named_rows(raw, "/positions", self.symbols)
        return tuple([Position.read(fields, at, symbol=name) for name, fields, at in rows])

    def _quantities(self, raw: object, pointer: str) -> tuple[Position, ...]:
        """Positions written as each symbol's signed quantity."""
        return tuple(
            Position(symbol=name, quantity=None if size is None else number(size, at), pointer=at)
            for name, size, at in BySymbol(raw, pointer, self.symbols, nulls=True).items()
        )

    @lazy_property
    def orders(self) -> tuple[Order, ...]:
        rows = named_rows(self.root.get("orders"), "/orders", self.symbols)
        return tuple([Order.read(fields, at, symbol=name) for name, fields, at in rows])

    @lazy_property
    def fills(self) -> tuple[Fill, ...]:
        rows = named_rows(self.root.get("fills"), "/fills", self.symbols)
        return tuple([Fill.read(fields, at, symbol=name) for name, fields, at in rows])

    @lazy_property
    def trigger_rows(self) -> RowsBySymbol:
        """The triggers by symbol, unread: a one-symbol prompt only counts those of its peers."""
        return RowsBySymbol(self.root.get("triggers"), "/triggers", self.symbols)

    def triggers_of(self, symbol: str) -> tuple[Trigger, ...]:
        return self.recall(_triggers, self.trigger_rows.get(symbol, ()), symbol)

    @lazy_property
    def triggers(self) -> tuple[Trigger, ...]:
        every = [trigger for symbol in self.trigger_rows for trigger in self.triggers_of(symbol)]
        return tuple(sorted(every, key=lambda trigger: int(trigger.pointer.rpartition("/")[2])))

    @lazy_property
    def limits(self) -> Envelope:
        return self.recall(Envelope.read, [{"/limits": self.root.get("limits")}])

    @lazy_property
    def mandate(self) -> Mandate | None:
        raw = self.root.get("mandate")
        given = {"directives": raw} if isinstance(raw, str | list) else raw
        return None if raw is None else Mandate.read(given, "/mandate")

    @lazy_property
    def engine(self) -> str:
        return str(as_label(optional(text, self.root, "engine", "") or "standard"))

    @property
    def has_all_fills(self) -> bool:
        """A host lists only its latest fills, so they do not tell the day's trades."""
        return self.engine != "host"

    @lazy_property
    def portfolio_mode(self) -> str | None:
        mode: str | None = as_label(optional(text, self.root, "portfolio_mode", ""))
        return mode or None

    @lazy_property
    def review(self) -> Review | None:
        return optional(Review.read, self.root, "review", "")

    @lazy_property
    def advice(self) -> tuple[Feedback, ...]:
        raw = self.root.get("advice")
        if entries_of(raw) is None:
            return Feedback.read_verdict(raw, "/advice")
        return sum(each(Feedback.read_verdict, raw, "/advice"), ())

    @lazy_property
    def adjustments(self) -> tuple[Adjustment, ...]:
        return self._adjustments(self.root.get("adjustments"), "/adjustments")

    def _adjustments(self, raw: object, pointer: str) -> tuple[Adjustment, ...]:
        return self.recall(_adjustments, named_rows(raw, pointer, self.symbols))

    @lazy_property
    def screening(self) -> Screening | None:
        return optional(Screening.read, self.root, "screening", "")

    preferred: Pick | None = None
    """A symbol that is recommended apart from the screener's pick."""

    @lazy_property
    def guidance(self) -> Any:
        return self.root.get("guidance")

    @lazy_property
    def guidance_notes(self) -> list[Note]:
        return _as_notes(self.guidance, "guidance")

    loaded_timeframes: tuple[str, ...] = ()
    """Timeframes that the engine has, beside those of the snapshots."""

    listing: Note | None = None
    """The plan in force as the host's own text, which names every symbol."""

    @lazy_property
    def report(self) -> Report | None:
        return optional(Report.read, self.root, "report", "")

    @lazy_property
    def memory(self) -> Memory | None:
        return optional(Memory.read, self.root, "memory", "")

    @lazy_property
    def allocations(self) -> dict[str, Any]:
        return dict(mapping(self.root.get("allocations"), "/allocations"))

    @lazy_property
    def cohorts(self) -> dict[str, Any]:
        return dict(mapping(self.root.get("cohorts"), "/cohorts"))

    @lazy_property
    def returns(self) -> dict[str, Any]:
        return dict(mapping(self.root.get("returns"), "/returns"))

    @lazy_property
    def context(self) -> Any:
        return self.root.get("context")

    @lazy_property
    def other(self) -> dict[str, Any]:
        return unknown(self.root, _KEYS, "")

    @lazy_property
    def notes(self) -> list[Note]:
        """The context, and every key that we do not know."""
        return [*_as_notes(self.context, "context"), *notes_of(self.other, (), "")]

    @lazy_property
    def warnings(self) -> tuple[str, ...]:
        raw = self.root.get("warnings")
        return (raw,) if isinstance(raw, str) else each(text, raw, "/warnings")

    @lazy_property
    def notices(self) -> list[str]:
        """The desk's warnings, and one for each key such as `postions` that would bind nothing."""
        near = ((key, get_close_matches(key.lower()[:40], _KEYS, 1, 0.85)) for key in self.other)
        return [*map(scrub, self.warnings)] + [
            f"{child('', key)} is read as context; did you mean {meant[0]!r}?"
            for key, meant in near
            if meant
        ]

    def unread(self, symbol: str | None) -> list[Omission]:
        """What the source holds that has no place in a desk, or none in this symbol's share."""
        return []


def distinct(readers: Sequence[MarketReader]) -> Sequence[MarketReader]:
    """These readers, none of which may repeat a symbol."""
    first: dict[str, str] = {}
    for reader in readers:
        if (place := first.setdefault(reader.symbol, reader.pointer)) != reader.pointer:
            problem = f"{reader.symbol[:40]!r} is also at {place}; merge the two"
            raise InputError(f"{reader.pointer}/symbol", problem)
    return readers


def _as_notes(value: object, key: str) -> list[Note]:
    """A note for each field of an object, or one for any other value, such as a table."""
    fields = fields_of(value)
    if fields is not None and later_rows(fields, None)[1]:
        fields = None
    return notes_of({key: value}, (), "") if fields is None else notes_of(fields, (), f"/{key}")


def _triggers(rows: Rows, symbol: str) -> tuple[Trigger, ...]:
    return tuple([Trigger.read(raw, place, symbol=symbol) for raw, place in rows])


def _adjustments(rows: Sequence[tuple[str, Any, str]]) -> tuple[Adjustment, ...]:
    return tuple([Adjustment.read(fields, place, symbol=name) for name, fields, place in rows])
