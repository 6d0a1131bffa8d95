"""Text: the agent's own instructions, and outside prose."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from tradebrief.data.errors import InputError
from tradebrief.prompts.instructions import fixed_section
from tradebrief.prompts.schema import schema_core
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.text import cut, fence

if TYPE_CHECKING:
    from pydantic import BaseModel

PASSAGE_BYTES = 600

_PARAGRAPH = re.compile(r"[^\S\n]*+\S[^\n]*+(?:\n[^\S\n]*+\S[^\n]*+)*+")
_WIDE_GAP = re.compile(r"(?<=[^\S\n]{14})[^\S\n]+")


def instructions(name: str, text: str) -> Section:
    """Your own fixed system text. It is printed as it is, and never trimmed."""
    return fixed_section(name, require_text(text, name).strip())


def reply_schema(model: "type[BaseModel]", name: str = "reply") -> Section:
    """Fixed system text that asks for JSON in the shape of a pydantic model."""
    if not (isinstance(model, type) and hasattr(model, "model_json_schema")):
        raise InputError(name, f"expected a pydantic model class, not {type(model).__name__}")
    request = f"Reply with one JSON object, a {model.__name__}. `?` marks an optional field."
    return fixed_section(name, f"{request}\n{schema_core(model)}")


def prose(name: str, text: str, **options: Unpack[Options]) -> Section:
    """Outside text, such as an analyst's report, quoted passage by passage.

    The opening and the last passage, where a report concludes, outlast those between them.
    """
    passages = [passage for _, passage in split(require_text(text, pointer_of(name, options)))]
    places = list(range(len(passages)))
    ranked = (places[:1] + places[1:][-1:] + places[1:-1])[: most_items(options)]
    return section_of(
        name,
        [Item(quote(passages[place]), order=place) for place in ranked],
        options,
        total=len(passages),
        kind="passages",
        contiguous=True,
        tail=lambda shown: ("None is shown.", "They follow.", "They precede the last.")[
            min(shown, 2)
        ],
    )


def require_text(text: object, place: str) -> str:
    if not isinstance(text, str):
        raise InputError(place, f"expected text, not {type(text).__name__}")
    return text


def quote(passage: str) -> str:
    """A passage from `split`, fenced and whole. Its indent stays, as code and YAML need."""
    indent = passage[: len(passage) - len(passage.lstrip(" \t"))].expandtabs(4)
    return fence(passage, 4 * len(passage)).replace("> ", f"> {indent}", 1)


def split(text: str, limit: int = PASSAGE_BYTES) -> Iterator[tuple[int, str]]:
    """Each paragraph with the line it starts on; one over `limit` bytes comes in several pieces."""
    text = _WIDE_GAP.sub("", text.replace("\r\n", "\n"))
    line, read = 1, 0
    for paragraph in _PARAGRAPH.finditer(text):
        start, end = paragraph.span()
        while start < end:
            window = text[start : min(end, start + limit + 1)]
            # The window has no gap that `cut` would close, so its lengths are the text's own.
            head = window[: len(window) - cut(window, limit)[1]] or window[:1]
            if piece := head.strip():
                first = start + head.index(piece[0])
                line, read = line + text.count("\n", read, first), first
                indent = head[: first - start] if start == paragraph.start() else ""
                yield line, indent + piece
            start += len(head)
