"""When a dated record becomes known, and lists of them in context that we do not know."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.times import is_bare_date, read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.advice import Note
from tradebrief.shaping.market import later, time_order

_TIME_KEYS = ("known_at", "published_at", "published", "timestamp", "datetime", "time", "date")
_MOST_RECORDS = 8
_DAY = timedelta(days=1)


def is_future(when: object, now: datetime | None, place: str = "") -> bool:
    """Whether what is dated `when` was unknown at `now`. What is undated counts as known.

    A bare date speaks for its whole day, so it is known only once that day is over.
    """
    if when is None or now is None:
        return False
    moment = read_time(when, place)
    return now - moment < _DAY if is_bare_date(when) else moment > now


def as_known(notes: Sequence[Note], now: datetime | None) -> tuple[list[Note], list[Omission]]:
    """The notes with each list of dated records as its newest known ones, and what that drops.

    Such a list may be a note's value or lie one level inside it, as news by symbol does.
    """
    shown: list[Note] = []
    withheld: list[Omission] = []
    for note in notes:
        fields = fields_of(note.value) or {}
        parts = [note]
        if any(_times(value) for value in fields.values()):
            parts = [
                Note(name=f"{note.name} {k}", value=fields[k], pointer=child(note.pointer, k))
                for k in sorted(fields, key=str)
            ]
        for part in parts:
            _sift(part, now, shown, withheld)
    return shown, withheld


def _sift(note: Note, now: datetime | None, shown: list[Note], withheld: list[Omission]) -> None:
    times = _times(note.value)
    if not times:
        shown.append(note)
        return
    entries = entries_of(note.value) or ()
    known = [n for n, at in enumerate(times) if not (at and is_future(_when(entries[n]), now))]
    known.sort(key=lambda place: time_order(times[place]), reverse=True)
    shown += [
        Note(name=note.name, value=entries[place], pointer=f"{note.pointer}/{place}")
        for place in known[:_MOST_RECORDS]
    ]
    withheld += (
        later(len(times) - len(known), "entries", note.pointer),
        Omission(len(known[_MOST_RECORDS:]), "older entries", note.pointer),
    )


def _times(value: object) -> list[datetime | None]:
    """When each entry became known, or nothing unless `value` is a list with dated records."""
    times = [_time(entry) for entry in entries_of(value) or ()]
    return times if any(times) else []


def _when(entry: object) -> object:
    fields = fields_of(entry) or {}
    return next((fields[key] for key in _TIME_KEYS if fields.get(key) is not None), None)


def _time(entry: object) -> datetime | None:
    try:
        return None if (when := _when(entry)) is None else read_time(when)
    except InputError:
        return None  # These keys are not ours, so a value that is no time is just a value.
