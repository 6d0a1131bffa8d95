"""Free-form values, a line each."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from os.path import commonprefix

from tradebrief.data.pointers import child
from tradebrief.data.reading import Record
from tradebrief.data.values import fields_of
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.numbers import DIGITS, LEVEL_DIGITS
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import summarize
from tradebrief.shaping.advice import Note
from tradebrief.shaping.dated import as_known

_MOST_NOTES = 40
_MOST_MARKERS = 4


def note_line(note: Note, limit: int = 400, digits: int = DIGITS) -> str:
    text = summarize(note.value, note.pointer, limit, digits)
    return f"{cell(note.name)}: {text[1:-1] if fields_of(note.value) else text}"


def notes_section(
    name: str,
    title: str,
    notes: Sequence[Note],
    *,
    priority: int,
    pointer: str,
    withheld: Sequence[Omission] = (),
    digits: int = DIGITS,
    dedupe: bool = False,
) -> Section:
    """Notes in the order given. None can be long, and each points at what it leaves out."""
    items = [
        Item(
            note_line(note, digits=digits), id=note.name[:100], key=_prose(note) if dedupe else None
        )
        for note in notes[:_MOST_NOTES]
    ]
    unread = Omission(len(notes) - len(items), "further notes", pointer)
    return Section(
        name,
        items,
        title=title,
        priority=priority,
        kind="notes",
        pointer=pointer,
        withheld=(*withheld, unread),
        dedupe=dedupe,
    )


def _prose(note: Note) -> str:
    """What a repeat of the note is known by: a sentence, or else only its own place."""
    is_prose = isinstance(note.value, str) and note.value.count(" ") >= 3
    return note.value if is_prose else f"note at {note.pointer} {note.name}"


def other_context(notes: Sequence[Note], *, priority: int, now: datetime | None = None) -> Section:
    """What the state holds that we do not know: summarized, never ignored."""
    pointer = common_pointer(note.pointer for note in notes)
    known, dropped = as_known(notes, now)
    withheld = [omission for omission in dropped if omission.count]
    return notes_section(
        "other_context",
        "Other context",
        known,
        priority=priority,
        pointer=pointer,
        withheld=withheld if len(withheld) <= _MOST_MARKERS else [_together(withheld, pointer)],
        digits=LEVEL_DIGITS,
        dedupe=True,
    )


def _together(omissions: Sequence[Omission], pointer: str) -> Omission:
    return Omission(sum(o.count for o in omissions), "older or future entries", pointer)


def common_pointer(pointers: Iterable[str]) -> str:
    """The deepest pointer that holds all of these."""
    start = commonprefix([f"{pointer}/" for pointer in pointers])  # noqa: RUF071
    return start.rpartition("/")[0] or "/"


def extras(record: Record) -> str:
    """A record's unknown keys as ` name=value`, to end its line with."""
    return f" {summarize(record.other, record.pointer, 200)[1:-1]}" if record.other else ""


def as_notes(fields: Mapping[str, object], pointer: str) -> list[Note]:
    return [Note(name=name, value=v, pointer=child(pointer, name)) for name, v in fields.items()]
