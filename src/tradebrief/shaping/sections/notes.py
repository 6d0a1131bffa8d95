"""Free-form values, a line each."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os.path import commonprefix

from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.numbers import DIGITS, LEVEL_DIGITS
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import fields_of, summarize
from tradebrief.shaping.advice import Note
from tradebrief.shaping.reading import Record

_MOST_NOTES = 40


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
) -> Section:
    """Notes in the order given. None can be long, and each points at what it leaves out."""
    items = [Item(partial(note_line, note, digits=digits), id=note.name[:100]) for note in notes]
    return Section(
        name,
        items,
        title=title,
        priority=priority,
        kind="notes",
        pointer=pointer,
        max_items=_MOST_NOTES,
        withheld=withheld,
        dedupe=False,
    )


def other_context(notes: Sequence[Note], *, priority: int) -> Section:
    """What the state holds that we do not know: summarized, never ignored."""
    pointer = common_pointer(note.pointer for note in notes)
    return notes_section(
        "other_context",
        "Other context",
        notes,
        priority=priority,
        pointer=pointer,
        digits=LEVEL_DIGITS,
    )


def common_pointer(pointers: Iterable[str]) -> str:
    """The deepest pointer that holds all of these."""
    start = commonprefix([f"{pointer}/" for pointer in pointers])  # noqa: RUF071
    return start.rpartition("/")[0] or "/"


def extras(record: Record) -> str:
    """A record's unknown keys as ` name=value`, to end its line with."""
    return f" {summarize(record.other, record.pointer, 200)[1:-1]}" if record.other else ""


def as_notes(fields: Mapping[str, object], pointer: str) -> list[Note]:
    return [Note(name=name, value=v, pointer=child(pointer, name)) for name, v in fields.items()]
