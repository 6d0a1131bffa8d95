"""Omission markers, and the JSON Pointers that they carry."""

import re
from dataclasses import dataclass
from urllib.parse import quote

MARKER = re.compile(r"\[omitted (\d+) ([^\]\n:]+)(?:: (/[^\]\n]*))?\]")
"""Matches a marker: its count, kind and pointer. Escaped data never matches."""

_PLAIN_KEY = re.compile(r"[\w.:-]*", re.ASCII)
_LONGEST_KEY = 100


@dataclass(frozen=True, slots=True)
class Omission:
    """`count` things of a `kind` that a prompt leaves out, and where the input holds them."""

    count: int
    kind: str
    pointer: str = ""

    def __str__(self) -> str:
        where = f": {self.pointer}" if self.pointer else ""
        return f"[omitted {self.count} {self.kind}{where}]"


def child(pointer: str, key: object) -> str:
    """The JSON Pointer to `key` under `pointer`.

    Characters that could break a marker are percent-encoded, as in a pointer's URI form. A key
    too long to print is given by its start and a `*`.
    """
    text = str(key)
    if len(text) > _LONGEST_KEY:
        return child(pointer, text[:_LONGEST_KEY]) + "*"
    if not (text.isidentifier() and text.isascii()) and not _PLAIN_KEY.fullmatch(text):
        text = quote(text.replace("~", "~0").replace("/", "~1"), safe=":", errors="surrogatepass")
    return f"{pointer}/{text}"
