"""For one situation: which template leads, and which chunks follow it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from tradebrief.prompts.text import cell, clip
from tradebrief.retrieval.catalog import Catalog, Method
from tradebrief.retrieval.chunking import Chunk
from tradebrief.retrieval.conditions import Situation
from tradebrief.retrieval.corpus import Mask
from tradebrief.retrieval.documents import Document, Filter, has_value
from tradebrief.retrieval.filesearch import Folder
from tradebrief.retrieval.lexical import Scores
from tradebrief.retrieval.references import Reference
from tradebrief.rules.templates import ALWAYS_ALLOWED, find_template

T = TypeVar("T")

FALLBACK = "uncertain_wait"
FOLLOWERS = 8
FILE_PASSAGES = 3
_OWN_FIRST = 3
_WORTH_LEADING = 0.4
_TARGETED = 0.2
_MEMO_SIZE = 4096


class Request(NamedTuple):
    """All that a choice depends on, and so the key under which it is cached."""

    situation: Situation
    timeframes: tuple[str, ...]
    identifiers: frozenset[str]
    recommended: tuple[str, ...]
    era: float

    def filter(self, direction: str | None) -> Filter:
        """What suits the regime, this direction and the state's data. Cues are tested apart."""
        return Filter(
            role="strategist",
            regime=self.situation.regime,
            direction=direction,
            timeframes=self.timeframes or None,
            identifiers=self.identifiers or None,
        )


class Lead(NamedTuple):
    """A template's first chunk."""

    document: Document
    row: int
    reference: Reference
    names: str
    """The sentence on the names that its rules may use."""


class Followers(NamedTuple):
    references: tuple[Reference, ...]
    future: frozenset[str]
    """The ids of the chunks that apply, but were not yet known."""


def remembered(catalog: Catalog, key: Hashable, make: Callable[[], T]) -> T:
    """Threads may both make a value, which is harmless: they make the same."""
    try:
        value: T = catalog.memo[key]
    except KeyError:
        if len(catalog.memo) >= _MEMO_SIZE:
            catalog.memo.clear()
        value = catalog.memo[key] = make()
    return value


def choose_template(
    catalog: Catalog, request: Request, method: Method | None = "fused"
) -> tuple[Lead | None, tuple[str, ...]]:
    """The template for a request, and warnings. With no `method`, ties go to the first by id."""
    templates = _templates(catalog, request.era)
    warnings: list[str] = []
    row = None
    for name in request.recommended:
        if (row := _named(templates, name)) is not None:
            break
        warnings.append(f"the recommended template '{clip(name, 60)}' is unknown and is ignored")
    if row is None:
        rows = _most_specific(catalog, templates, request)
        if len(rows) > 1 and method:
            mask = np.zeros(len(catalog.chunks), np.bool_)
            mask[rows] = True
            scores = catalog.score(request.situation.phrases, mask, request.era, method)
            rows = [rows[int(scores[rows].argmax())]]
        row = rows[0] if rows else _named(templates, FALLBACK)
    if row is None:
        return None, tuple(warnings)
    key = "lead", row, request.timeframes, request.identifiers
    return remembered(catalog, key, partial(_lead, catalog, row, request)), tuple(warnings)


def _lead(catalog: Catalog, row: int, request: Request) -> Lead:
    document = catalog.chunks[row].document
    return Lead(document, row, catalog.reference(row, 1.0), _names(document, request))


def _templates(catalog: Catalog, era: float) -> dict[int, Document]:
    """The row of each template's first chunk."""

    def find() -> dict[int, Document]:
        firsts: dict[Document, int] = {}
        mask = catalog.admitted(Filter(kind="strategy")) & catalog.visible(era)
        for row in np.flatnonzero(mask).tolist():
            firsts.setdefault(catalog.chunks[row].document, row)
        return {row: document for document, row in firsts.items()}

    return remembered(catalog, ("templates", era), find)


def _named(templates: dict[int, Document], name: str) -> int | None:
    name = name.strip().lower()
    names = (name, name.replace("-", "_").replace(" ", "_"))
    by_id = [row for row, d in templates.items() if d.id.lower() in names]
    by_file = [row for row, d in templates.items() if name and d.template_file.lower() in names]
    return next(iter(by_id + by_file), None)


def _most_specific(catalog: Catalog, templates: dict[int, Document], request: Request) -> list[int]:
    """Of the templates that apply, those that name the regime, then a cue, then the lean."""
    lean = request.situation.lean
    mask = _applying(catalog, request, lean)
    fit = {
        row: (bool(document.scope.regimes), bool(document.scope.when), _side(document) == lean)
        for row, document in templates.items()
        if mask[row]
    }
    best = max(fit.values(), default=None)
    return [row for row, mark in fit.items() if mark == best]


def _applying(catalog: Catalog, request: Request, direction: str | None) -> Mask:
    """Cues change from bar to bar, and the rest, which costs far more to test, seldom does."""
    regime, _, cues = request.situation
    key = "suits", regime, direction, request.timeframes, request.identifiers
    suits = remembered(catalog, key, lambda: catalog.admitted(request.filter(direction)))
    return suits & catalog.cued(cues)


def _side(document: Document) -> str | None:
    known = find_template(document.id)
    return document.scope.direction or (known and known.side) or None


def _names(document: Document, request: Request) -> str:
    names = [name for name in document.identifiers if name not in ALWAYS_ALLOWED]
    if not names:
        return ""
    where = request.filter(None)
    text = f" Its identifiers: {clip(' '.join(map(cell, names)), 600)}."
    absent = " ".join([cell(name) for name in names if not has_value(where, name)])
    return f"{text} Null here, so do not use: {clip(absent, 600)}." if absent else text


def choose_followers(
    catalog: Catalog, request: Request, lead: Lead | None, most: int = FOLLOWERS
) -> Followers:
    """The best other chunks that apply. The user's best come first: they are there to be read."""
    situation = request.situation
    neutral, rows, weights = remembered(catalog, "followers", partial(_for_followers, catalog))
    mask = _applying(catalog, request, (lead and _side(lead.document)) or situation.lean) & neutral
    taken = []
    if lead:
        mask[rows[lead.document]] = True
        mask[lead.row] = False
        taken.append(lead.reference.text)
    future = []
    if catalog.is_dated:
        future = (mask & (catalog.known_from > request.era)).nonzero()[0].tolist()
    if catalog.is_dated or catalog.own_size:
        mask &= catalog.visible(request.era)
    bonus = weights * mask
    scores = bonus + (1 - _TARGETED) * catalog.score(situation.phrases, mask, request.era)
    chosen = []
    if catalog.own_size:
        own = (scores * ((bonus > 0) | (scores >= _WORTH_LEADING)))[: catalog.own_size]
        chosen = _in_reading_order(catalog.best(own, _OWN_FIRST, taken), catalog.chunks)
    chosen += catalog.best(scores, most - len(chosen), taken)
    references = tuple([catalog.reference(row, scores.item(row)) for row in chosen])
    return Followers(references, frozenset([catalog.chunks[row].id for row in future]))


def _in_reading_order(rows: list[int], chunks: Sequence[Chunk]) -> list[int]:
    """Documents stay in rank order, but a playbook comes before the evidence under it."""
    documents = [chunks[row].document for row in rows]
    return sorted(rows, key=lambda row: (documents.index(chunks[row].document), row))


def _for_followers(catalog: Catalog) -> tuple[Mask, dict[Document, list[int]], Scores]:
    """The chunks outside the host's templates, each strategy's rows, and each chunk's bonus.

    The templates' advice must not mix. What names a regime or a cue earns the bonus: it is worth
    reading even if it shares no word with the query.
    """
    chunks = catalog.chunks
    neutral = np.ones(len(catalog.chunks), np.bool_)
    rows: dict[Document, list[int]] = {}
    for row in np.flatnonzero(catalog.admitted(Filter(kind="strategy"))).tolist():
        rows.setdefault(chunks[row].document, []).append(row)
        neutral[row] = find_template(chunks[row].document.id) is None
    targeted = [bool(c.document.scope.regimes or c.document.scope.when) for c in chunks]
    return neutral, rows, _TARGETED * np.array(targeted, np.float64)


def choose_passages(folder: Folder, request: Request, words: str, era: float) -> Followers:
    """The files' best passages for the situation and for `words`."""
    mask = folder.admitted(request.filter(request.situation.lean))
    mask &= folder.cued(request.situation.cues)
    query = [words, *request.situation.phrases]
    known = folder.known_from <= era
    future = np.flatnonzero(folder.lexical(query, mask & ~known, era)).tolist()
    scores = folder.lexical(query, mask & known, era)
    found = [folder.reference(row, scores[row]) for row in folder.best(scores, FILE_PASSAGES)]
    return Followers(tuple(found), frozenset(folder.chunks[row].id for row in future))
