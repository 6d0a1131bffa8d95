"""The library's schema passages for the findings of a reply check, to show in a repair round."""

import re
from collections.abc import Iterable
from functools import cache

from tradebrief.retrieval.audience import Audience
from tradebrief.retrieval.documents import Filter, audience_of
from tradebrief.retrieval.references import Reference, reference_to
from tradebrief.retrieval.store import library_archive

_CODES = re.compile(r"^Finding codes: (.+)\.$", re.MULTILINE)


def explain(
    codes: Iterable[str], role: str = "strategist", *, engine: str = "host", reply: str = "plan"
) -> tuple[Reference, ...]:
    """The passages on these finding codes in a `role`'s reply, in their order and each once.

    An exact look-up, with no embedder. A code that the library does not know gives nothing.
    """
    passages = _passages(audience_of(Filter(engine=engine, reply=reply)))
    return tuple(
        dict.fromkeys(
            passage
            for code in ([codes] if isinstance(codes, str) else codes)
            for passage in (*passages.get((role, code), ()), *passages.get(("", code), ()))
        )
    )


@cache
def _passages(audience: Audience) -> dict[tuple[str, str], list[Reference]]:
    passages: dict[tuple[str, str], list[Reference]] = {}
    for chunk in library_archive().chunks:
        passage = reference_to(chunk, 1.0, "library", audience)
        for code in filter(None, ", ".join(_CODES.findall(passage.text)).split(", ")):
            passages.setdefault((chunk.document.scope.role, code), []).append(passage)
    return passages
