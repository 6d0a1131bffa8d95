"""Taking out of any value what must not reach a model: later records, and credentials."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import partial
from operator import is_
from typing import Any, NamedTuple, TypeVar

from tradebrief.data.clues import FIGURES, PLAIN_KEYS, Keys, free_fields, keys_of
from tradebrief.data.dating import is_later, known_at
from tradebrief.data.errors import InputError
from tradebrief.data.files import MAX_NESTING, TOO_DEEP
from tradebrief.data.memo import derive, is_recalled
from tradebrief.data.pointers import child, parent
from tradebrief.data.reading import Model
from tradebrief.data.secrets import REDACTED, holds_keys, is_cue, is_secret_name, scrub, scrub_named
from tradebrief.data.series import (
    day_stamps,
    in_an_open_day,
    later_rows,
    may_be_series,
    unnamed_time,
    without_rows,
)
from tradebrief.data.values import Gapped, entries_of, fields_of, numbered

M = TypeVar("M", bound=Model)

LATER: Any = object()
"""Stands for a value of which nothing was known yet."""
HIDDEN = object()
"""Put this in place of a value to have it counted as later."""

_SCALARS = FIGURES | {str}
_MOST_PLACES = 4
_LONGEST_CACHED = 8_000
_MOST_HARMLESS = 4_096
_DAY = timedelta(days=1)
_EARLIEST = datetime.min.replace(tzinfo=UTC)

_harmless: set[str] = set()
"""Texts that were found to hold no credential. A state repeats most of its own from bar to bar."""

_Place = str | tuple["_Place", object]
"""A pointer, or a key under a place. Few pointers are ever needed, so none is spelled out early."""


class Sifted(NamedTuple):
    """A whole document after a sieve."""

    value: Any
    raw: object
    later: Mapping[str, int]
    warnings: Sequence[str]


class Sieve:
    """Copies only what it changes. `containers` are pointers to objects that date nothing.

    Under the pointers in `exact`, a midnight is that very moment and never stands for a day.
    """

    def __init__(
        self, now: datetime | None, containers: Collection[str] = (), exact: Collection[str] = ()
    ) -> None:
        self.now = now
        self.later: Counter[str] = Counter()
        """How many later records were taken from under each pointer."""
        self.secrets: set[str] = set()
        """Where credentials were redacted."""
        self.today: set[str] = set()
        """Where a record was withheld for a bare date that is the decision's own day."""
        self._containers, self._exact = containers, exact
        self._depth = 0
        self._passed: dict[int, object] = {}

    def value(self, value: Any, place: _Place, name: str = "") -> Any:
        """`value` as it was known, or `LATER`. `name` is the key that it stands under."""
        if (kind := type(value)) is not dict and kind is not list:
            if kind in FIGURES:
                return value
            if isinstance(value, str):
                return self._text(value, place, name)
            if Model in kind.__mro__:  # Several times quicker than pydantic's `isinstance`.
                return self.model(value, place)
        if id(value) in self._passed:  # Many places may share one object.
            return value
        if self._depth > MAX_NESTING:
            raise InputError(_spelled(place)[:200], TOO_DEEP)
        self._depth += 1
        try:
            if kind is dict:
                clean = self.fields(value, place, dated=True, name=name)
            else:
                clean = self._inside(value, place, name)
        finally:
            self._depth -= 1
        if clean is value:
            self._passed[id(value)] = value
        return clean

    def _text(self, text: str, place: _Place, name: str = "") -> str:
        if text in _harmless and not is_cue(name):
            return text
        if (clean := scrub_named(name, text)) != text:
            return self._redacted(place, clean)
        if len(_harmless) >= _MOST_HARMLESS:
            _harmless.clear()
        if len(text) <= _LONGEST_CACHED:
            _harmless.add(text)
        return text

    def _inside(self, value: Any, place: _Place, name: str) -> Any:
        if type(value) is list:
            return self._entries(value, place, name)
        if (fields := fields_of(value)) is not None:
            kept = self.fields(fields, place, dated=True, name=name)
            return value if kept is fields else kept
        if (entries := entries_of(value)) is not None:
            listed = self._entries(entries, place, name)
            return value if listed is entries else listed
        if value is HIDDEN:
            return self._withheld(place)
        text = str(value)  # Any other object prints as its text.
        return value if (clean := self.value(text, place, name)) is text else clean

    def fields(
        self, fields: Mapping[Any, Any], place: _Place, *, dated: bool = False, name: str = ""
    ) -> Any:
        """An object's fields as they were known. If `dated`, its own time may withhold it all."""
        keys = keys_of(fields)
        if keys is PLAIN_KEYS and FIGURES.issuperset(map(type, fields.values())):
            return fields
        changes: dict[Any, Any] = {}
        if keys.dating and (fields := self._known(fields, keys, place, dated=dated)) is LATER:
            return LATER if dated else {}
        if keys.secret or keys.times or keys.is_pair:
            changes = self._by_keys(fields, keys, place)
        # A name such as `tokens` may give away what stands under the keys within it too.
        path = f"{name}." if name and holds_keys(name) else ""
        for key, part in fields.items():
            if (kind := type(part)) in FIGURES or key in changes:
                continue
            if kind is str and part in _harmless and not (path or key in keys.cues):
                continue
            clean = self.value(part, (place, key), path + key if type(key) is str else "")
            if clean is not part:
                changes[key] = clean
        if not (changes or keys.credentials):
            return fields
        kept = {key: part for key, part in {**fields, **changes}.items() if part is not LATER}
        for n, key in enumerate(sorted(kept.keys() & keys.credentials), 1):
            kept[f"{self._redacted(place)} {n}"] = kept.pop(key)
        return kept or (LATER if dated else {})

    def _known(self, fields: Mapping[Any, Any], keys: Keys, place: _Place, *, dated: bool) -> Any:
        """`LATER` for a later record, and a table of columns without its later rows."""
        times = {name: fields[name] for name in keys.dating}
        known = (known_at(times) or _indexed_at(times)) if dated else None
        if known and self.now and known > self.now and _spelled(place) not in self._containers:
            is_entry = isinstance(place, tuple) and type(place[1]) is int
            if not is_entry and known - self.now < _DAY and known.time() == time():
                self.today.add(_spelled(place))
            return self._withheld(place)
        if _SCALARS.issuperset(map(type, times.values())):
            return fields
        late, size = later_rows(times, self.now)
        if not late:
            return fields
        self.later[_spelled(place) or "/"] += len(late)
        return LATER if len(late) == size else without_rows(fields, late, size)

    def _by_keys(self, fields: Mapping[Any, Any], keys: Keys, place: _Place) -> dict[Any, Any]:
        """What an object's keys alone change: credentials, and the later entries of a series."""
        secret = keys.secret
        if keys.is_pair and is_secret_name(str(fields.get("name") or fields.get("key"))):
            secret += ("value",)
        changes = {k: self._secret(fields[k], (place, k)) for k in secret if _holds(fields.get(k))}
        late = [key for key, known in keys.times if is_later(known, self.now) and key in fields]
        if len(keys.times) > 1:
            late += self._today({k: k for k in filter(dict(keys.times).get, fields)}, place)
        if late and may_be_series(_spelled(place)):
            changes |= {key: self._withheld((place, key)) for key in late}
        return changes

    def _today(self, stamps: Mapping[Any, object], place: _Place) -> list[Any]:
        rows = in_an_open_day(stamps, self.now)
        at = _spelled(place) if rows else ""
        # `exact` grows with the markets, so look up the parents and do not scan it.
        while at and at not in self._exact:
            at = parent(at)
        return [] if at else rows

    def _entries(self, entries: Sequence[Any], place: _Place, name: str) -> Any:
        if FIGURES.issuperset(map(type, entries)):
            return entries
        if len(entries) == 2 and type(entries[0]) is str and _is_secret_pair(*entries):
            return [entries[0], self._secret(entries[1], place)]
        changes, stamps, key = {}, day_stamps(entries), name.rpartition(".")[2]
        today = self._today(stamps, place) if stamps and may_be_series(key) else ()
        for index, entry in numbered(entries):
            is_row = type(entry) in (list, tuple) and len(entry) > 1
            is_late = is_row and is_later(unnamed_time(entry[0]), self.now) and may_be_series(key)
            if is_late or index in today:
                changes[index] = self._withheld((place, index))
            elif (clean := self.value(entry, (place, index), name)) is not entry:
                changes[index] = clean
        if not changes:
            return entries
        merged = dict(numbered(entries)) | changes
        return Gapped({n: entry for n, entry in merged.items() if entry is not LATER}) or LATER

    def model(self, model: M, place: _Place = "") -> Any:
        """One of our own models with its free-form parts sieved, or `LATER` if it is just that."""
        if is_recalled(model) and derive(model, "inert", partial(_is_inert, model)):
            return model
        return self._model(model, place)

    def _model(self, model: M, place: _Place) -> Any:
        fields, changes = model.__dict__, {}
        free = free_fields(type(model))
        if len(fields) < free.size:  # A desk has a field in its dict only once that has been read.
            fields = fields | {name: getattr(model, name) for name in free.every}
        place = fields.get("pointer") or place
        clean: object
        is_plain = _harmless.issuperset(filter(None, map(fields.get, free.texts)))
        for name in free.others if is_plain else free.every:
            if (part := fields[name]) is None:
                continue
            if (kind := type(part)) is dict:
                clean = part and self.fields(part, place)
            elif kind is tuple:
                clean = part and self.parts(part, (place, name))
            else:
                clean = self.value(part, place if name == "name" else (place, name))
            if clean is not part:
                changes[name] = None if clean is LATER else clean
        if "value" in fields and "name" in fields:
            if (clean := self._named(fields["name"], fields["value"], place)) is LATER:
                return LATER
            if clean is not fields["value"]:
                changes["value"] = clean
        if "name" in changes:  # Its pointer would spell the credential out again.
            changes["pointer"] = parent(fields["pointer"])
        return model.model_copy(update=changes) if changes else model

    def _named(self, name: str, value: Any, place: _Place) -> Any:
        keys = keys_of((name,))
        # No credential is a float, and the size multiplier of a symbol named AUTH is one.
        if keys.secret and _holds(value) and type(value) is not float:
            return self._secret(value, place)
        if keys.times and is_later(keys.times[0][1], self.now):
            return self._withheld(place)
        return self.value(value, place, name)

    def adopt(self, other: "Sieve") -> None:
        """Count what `other` took out as this one's own."""
        self.later += other.later
        self.secrets |= other.secrets
        self.today |= other.today

    def look_at(self, parts: Sequence[Model]) -> None:
        """Note the credentials in parts that a prompt only counts."""
        looking = Sieve(None)
        looking.parts(tuple(parts))
        self.secrets |= looking.secrets

    def parts(self, parts: tuple[Any, ...], place: _Place = "") -> tuple[Any, ...]:
        """Several of our own models, without those of which nothing was known."""
        if parts and isinstance(parts[0], str):
            if _harmless.issuperset(parts):
                return parts
            sieve: Callable[[Any, _Place], Any] = self.value
        elif parts and Model in type(parts[0]).__mro__:
            sieve = self.model if is_recalled(parts[0]) else self._model
        else:
            return parts
        clean = [sieve(part, place) for part in parts]
        same = all(map(is_, clean, parts))
        return parts if same else tuple([part for part in clean if part is not LATER])

    @property
    def warnings(self) -> list[str]:
        places = [", ".join(sorted(found)[:_MOST_PLACES]) for found in (self.secrets, self.today)]
        messages = (
            "a credential was redacted at {}; keep it out of the state",
            "{} is withheld until its day is over; if it is known already, give it a known_at",
        )
        return [message.format(at) for message, at in zip(messages, places, strict=True) if at]

    def _withheld(self, place: _Place) -> Any:
        self.later[parent(_spelled(place)) or "/"] += 1
        return LATER

    def _secret(self, value: object, place: _Place) -> object:
        """What stands under a telling name. Of an object of keys, the names stay."""
        text, names = self._redacted(place), fields_of(value)
        return dict.fromkeys(names, text) if names else text

    def _redacted(self, place: _Place, text: str = REDACTED) -> str:
        self.secrets.add(scrub(_spelled(place)) or "/")
        return text


def _is_inert(model: Model) -> bool:
    """Whether a model holds no time and no credential, so that no sieve would change it."""
    return Sieve(_EARLIEST)._model(model, "") is model


def _indexed_at(times: Mapping[Any, Any]) -> datetime | None:
    """pandas names a frame's times `index` when it writes the rows out as records."""
    return unnamed_time(times["index"]) if "index" in times else None


def _is_secret_pair(name: str, value: object) -> bool:
    return name.isidentifier() and is_secret_name(name) and _holds(value)


def _holds(value: object) -> bool:
    return value is not None and not isinstance(value, bool) and str(value) not in ("", REDACTED)


def _spelled(place: _Place) -> str:
    keys = []
    while not isinstance(place, str):
        place, key = place
        keys.append(key)
    for key in reversed(keys):
        place = child(place, key)
    return place
