"""Omission markers: how much a prompt leaves out, and where the input holds it."""

import re
from dataclasses import dataclass

MARKER = re.compile(r"\[omitted (\d+) ([^\]\n:]+)(?:: (/[^\]\n]*))?\]")
"""Matches a marker: its count, kind and pointer. Escaped data never matches."""


@dataclass(frozen=True, slots=True)
class Omission:
    """`count` things of a `kind` that a prompt leaves out, and where the input holds them."""

    count: int
    kind: str
    pointer: str = ""

    def __str__(self) -> str:
        where = f": {self.pointer}" if self.pointer else ""
        return f"[omitted {self.count} {self.kind}{where}]"
