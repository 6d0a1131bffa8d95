"""The library's schema passages for the findings of a reply check, to show in a repair round."""

import re
from collections.abc import Iterable
from functools import cache

from tradebrief.retrieval.references import Reference, reference_to
from tradebrief.retrieval.store import library_archive

_CODES = re.compile(r"^Finding codes: (.+)\.$", re.MULTILINE)


def explain(codes: Iterable[str], role: str = "strategist") -> tuple[Reference, ...]:
    """The passages on these finding codes in a `role`'s reply, in their order and each once.

    An exact look-up, with no embedder. A code that the library does not know gives nothing.
    """
    passages = _passages()
    return tuple(
        dict.fromkeys(
            passage
            for code in ([codes] if isinstance(codes, str) else codes)
            for passage in (*passages.get((role, code), ()), *passages.get(("", code), ()))
        )
    )


@cache
def _passages() -> dict[tuple[str, str], list[Reference]]:
    passages: dict[tuple[str, str], list[Reference]] = {}
    for chunk in library_archive().chunks:
        for code in ", ".join(_CODES.findall(chunk.text)).split(", "):
            if code:
                key = chunk.document.scope.role, code
                passages.setdefault(key, []).append(reference_to(chunk, 1.0, "library"))
    return passages
