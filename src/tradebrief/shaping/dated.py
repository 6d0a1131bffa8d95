"""Dated records inside context that we do not know, such as a list of news."""

from collections.abc import Sequence
from datetime import datetime

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.times import read_time
from tradebrief.prompts.values import entries_of, fields_of
from tradebrief.shaping.advice import Note
from tradebrief.shaping.market import is_later, later, time_order

_TIME_KEYS = ("known_at", "published_at", "published", "timestamp", "datetime", "time", "date")
_MOST_RECORDS = 8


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
    known = [place for place, at in enumerate(times) if not is_later(at, now)]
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


def _time(entry: object) -> datetime | None:
    fields = fields_of(entry) or {}
    try:
        return next((read_time(fields[k]) for k in _TIME_KEYS if fields.get(k) is not None), None)
    except InputError:
        return None
