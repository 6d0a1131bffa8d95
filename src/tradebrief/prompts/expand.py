"""Following a marker's pointer to what it left out."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from tradebrief.prompts.budget import Budget
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.numbers import EXACT_DIGITS
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell, fence
from tradebrief.prompts.values import entries_of, fields_of, summarize

_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_STRETCH = re.compile(r".{1,300}(?:\s|\Z)|.{1,300}", re.DOTALL)
_LIMITS = (20_000, 1_000, 400)
_MOST_PARTS = 20_000


def resolve(document: object, pointer: str) -> object:
    """The value that a JSON Pointer names. Its keys may be percent-encoded."""
    if pointer and not pointer.startswith("/"):
        raise InputError("pointer", f"{pointer[:80]!r} must start with '/', as in /assets/0")
    value, walked = document, ""
    for step in _steps(pointer):
        if (fields := fields_of(value)) is not None:
            by_name = {str(name): part for name, part in fields.items()}
            if (key := _key(step, by_name)) is None:
                known = ", ".join(cell(name, 40) for name in sorted(by_name)[:20]) or "none"
                raise InputError(walked or "/", f"has no key {step[:80]!r}; its keys are {known}")
            value = by_name[key]
        elif (entries := entries_of(value)) is not None:
            if not _INDEX.fullmatch(step) or int(step) >= len(entries):
                problem = f"has {len(entries)} entries, counted from 0, and no {step[:80]!r}"
                raise InputError(walked or "/", problem)
            value = entries[int(step)]
        else:
            raise InputError(walked or "/", f"is a single value and has no {step[:80]!r}")
        walked += f"/{cell(step)}"
    return value


def _steps(pointer: str) -> list[str]:
    # Markers write the root as "/", since an empty pointer cannot be seen.
    return [] if pointer == "/" else pointer.split("/")[1:]


def _key(step: str, names: Collection[str]) -> str | None:
    """The key that a step means: as a marker spells it, as typed, or cut short with a `*`."""
    decoded, typed = (s.replace("~1", "/").replace("~0", "~") for s in (_unquote(step), step))
    if found := [key for key in (decoded, typed) if key in names]:
        return found[0]
    starts = (name for name in names if step.endswith("*") and name.startswith(decoded[:-1]))
    return min(starts, default=None)


def _unquote(step: str) -> str:
    try:
        return unquote(step, errors="surrogatepass")
    except UnicodeDecodeError:
        return step


def expand(
    document: object, pointer: str, *, budget: Budget | int = 4_000, skip: int = 0
) -> Prompt:
    """What `pointer` names in `document`, as one user message within `budget`.

    `skip` passes over that many entries, fields or characters, to page through a large value.
    """
    if skip < 0:
        raise InputError("skip", f"give 0 or more, not {skip}")
    value = resolve(document, pointer)
    return fit([value_section("expanded", value, pointer, skip=skip)], budget)


def value_section(name: str, value: object, pointer: str, *, skip: int = 0) -> Section:
    """A line for each field or entry of `value`, in order, each as full as the budget allows."""
    pointer = _rewritten(pointer)
    if isinstance(value, str) and value:
        kind, size = "characters", len(value)
        stretches = _STRETCH.findall(value, skip)
        items = [Item(partial(fence, text), count=len(text)) for text in stretches]
    else:
        fields, entries = fields_of(value), entries_of(value)
        kind = "entries" if fields is None else "fields"
        parts: list[tuple[object, object]] = (
            sorted(fields.items(), key=lambda pair: str(pair[0]))
            if fields
            else list(enumerate(entries or ()))
        )
        size = len(parts)
        items = [_part(key, part, pointer) for key, part in parts[skip : skip + _MOST_PARTS]]
        if not parts:
            items = [Item(summarize(value, pointer, digits=EXACT_DIGITS))]
    unread = max(0, size - skip - sum(item.count for item in items))
    section = Section(name, items, kind=kind, pointer=pointer or "/", contiguous=True, dedupe=False)
    withheld = (min(skip, size), f"earlier {kind}"), (unread, f"later {kind}")
    return replace(section, withheld=[Omission(n, what, section.pointer) for n, what in withheld])


def _rewritten(pointer: str) -> str:
    """The caller's pointer as markers spell it, so that it cannot break one."""
    safe = ""
    for step in _steps(pointer):
        safe = child(safe, _unquote(step).replace("~1", "/").replace("~0", "~"))
    return safe


def _part(key: object, part: object, pointer: str) -> Item:
    def line(limit: int) -> str:
        return f"{cell(str(key))}: {summarize(part, child(pointer, key), limit, EXACT_DIGITS)}"

    return Item(*(partial(line, limit) for limit in _LIMITS))
