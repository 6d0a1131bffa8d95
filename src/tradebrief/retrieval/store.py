"""A store: the built-in library and a user's indexed documents, searched as one."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cache, cached_property, reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tradebrief.prompts.errors import InputError, TradebriefError
from tradebrief.retrieval.archive import PROBE, Archive, StoreError, digest, read_archive
from tradebrief.retrieval.corpus import Corpus, Mask, check_search, within_budget
from tradebrief.retrieval.documents import Filter
from tradebrief.retrieval.embedder import SCALE, Vectors, load_embedder, same_space
from tradebrief.retrieval.folders import PathLike
from tradebrief.retrieval.lexical import Scores
from tradebrief.retrieval.references import Reference, Results

Method = Literal["fused", "dense", "lexical"]

LIBRARY = Path(__file__).parent / "library"

_DENSE_WEIGHT = 0.7
_UNRELATED = 0.15  # Under this cosine, a chunk is returned only if it shares a word with the query.


@cache
def library_archive() -> Archive:
    return read_archive(LIBRARY)


class Store:
    """A snapshot of a store, safe to share between threads. Get one with `Store.open`.

    Its interface is `open`, `search`, `model`, `warnings` and `len`. The rest serves routing.
    """

    def __init__(self, own: Archive | None, library: Archive | None, place: str) -> None:
        parts = [part for part in (own, library) if part]
        chunks = [chunk for part in parts for chunk in part.chunks]
        self.place = place
        self.model = parts[0].model
        self.warnings: tuple[str, ...] = ()
        self.corpus = Corpus(chunks, *[part.postings for part in parts])
        self.own_size = len(own.chunks) if own else 0
        self.memo: dict[object, Any] = {}
        """Routing's cache, kept here so that it goes when the store does."""
        self._probe = parts[0].probe
        self._known = dict(parts[0].others)
        self._by_phrase: dict[str, Scores] = {}
        self._vectors = [parts[0].vectors]
        if own and library:
            self._add_library(library)
        self._hidden_from = self._hiding()

    @classmethod
    def open(cls, path: PathLike | None = None, *, library: bool = True) -> "Store":
        """The store at `path` on top of the built-in library, or with no path the library alone.

        Raises `StoreError` if it is missing, damaged or from a later release.
        """
        if path is None:
            return _library_store()
        return cls(read_archive(path), library_archive() if library else None, str(path))

    def __len__(self) -> int:
        return len(self.corpus.chunks)

    def search(
        self,
        query: str,
        *,
        limit: int = 5,
        budget: int | None = None,
        where: Filter | None = None,
        at: datetime | None = None,
        method: Method = "fused",
    ) -> Results:
        """The best chunks for free text, within `budget` tokens and known at the time `at`.

        A fused search whose embedder is not installed, or cannot be loaded, is lexical and says so.
        """
        check_search(query, limit, budget)
        if method not in ("fused", "dense", "lexical"):
            raise InputError("method", f"{method!r} is unknown; use fused, dense or lexical")
        mask = self.corpus.admitted(where or Filter()) & self.visible(self.corpus.era(at))
        cosines, warnings = None, list(self.warnings)
        try:
            cosines = None if method == "lexical" else self.cosines(self._embed(query))
        except TradebriefError as error:
            if method == "dense" or isinstance(error, StoreError):
                raise
            method = "lexical"
            warnings.append(f"the search is lexical only: {error}")
        scores = fuse(cosines, self.corpus.lexical([query], mask), mask, method)
        if method != "dense":
            scores = self.corpus.favour_exact(query, scores)
        found = [self.reference(row, scores[row]) for row in self.corpus.best(scores, limit)]
        return within_budget(found, budget, method, warnings)

    def visible(self, era: float) -> Mask:
        return (self.corpus.known_from <= era) & (era < self._hidden_from)

    def score(self, phrases: Sequence[str], mask: Mask, method: Method = "fused") -> Scores:
        """Rank `mask` for condition phrases, from their stored vectors: no embedder is needed."""
        cosines = reduce(np.add, map(self._phrase_cosines, phrases)) / len(phrases)
        return fuse(cosines, self.corpus.lexical(phrases, mask), mask, method)

    def cosines(self, vector: Vectors) -> Scores:
        """Every chunk's cosine with `vector`, or 0 where that is negative."""
        # A range search has no k, so neither ties at the cut nor padding with -1.
        _, products, rows = self._index.range_search(vector[None].astype(np.float32), 0)
        cosines = np.zeros(len(self))
        cosines[rows] = products
        return cosines / SCALE**2

    def _phrase_cosines(self, phrase: str) -> Scores:
        if (cosines := self._by_phrase.get(phrase)) is None:
            vector = self._known.get(digest(phrase))  # A store may be older than the phrase.
            cosines = np.zeros(len(self)) if vector is None else self.cosines(vector)
            self._by_phrase[phrase] = cosines
        return cosines

    def reference(self, row: int, score: float) -> Reference:
        source: Literal["store", "library"] = "store" if row < self.own_size else "library"
        return Reference.of(self.corpus.chunks[row], float(score), source)

    def _hiding(self) -> Scores:
        """A user's document hides the library's of its id and kind, from the day that it is known.

        The kind counts so that evidence in a file named after a template leaves the template be.
        """
        names = [(chunk.document.id, chunk.document.scope.kind) for chunk in self.corpus.chunks]
        hides: dict[tuple[str, str], float] = {}
        for name, moment in zip(names[: self.own_size], self.corpus.known_from, strict=False):
            hides[name] = min(moment, hides.get(name, math.inf))
        theirs = [hides.get(name, math.inf) for name in names[self.own_size :]]
        return np.concatenate([np.full(self.own_size, math.inf), theirs])

    def _add_library(self, library: Archive) -> None:
        if same_space(self._probe, library.probe):
            self._known.update(library.others)
            self._vectors.append(library.vectors)
            return
        # Another embedder: the user's store holds the library as it was on the day of indexing.
        rows = [self._known.get(digest(chunk.embedded)) for chunk in library.chunks]
        self._vectors.append(np.stack([self._probe * 0 if row is None else row for row in rows]))
        if missing := sum(row is None for row in rows):
            problem = f"{missing} library chunks are newer than the store and match by words alone"
            self.warnings = (f"{problem}; index the store again",)

    def _embed(self, query: str) -> Vectors:
        embedder = load_embedder(self.model)
        if self.memo.get("checked") is not embedder:
            if not same_space(embedder.embed([PROBE])[0], self._probe):
                problem = f"{self.model} is no longer the model that made its vectors"
                raise StoreError(self.place, f"{problem}; index it again")
            self.memo["checked"] = embedder
        vector: Vectors = embedder.embed([query])[0]
        return vector

    @cached_property
    def _index(self) -> Any:
        import faiss

        index = faiss.IndexFlatIP(self._vectors[0].shape[1])
        index.add(np.concatenate(self._vectors, dtype=np.float32))
        return index


def fuse(cosines: Scores | None, lexical: Scores, mask: Mask, method: Method) -> Scores:
    """From 0 to 1 for each chunk in `mask`: cosine and BM25, each as a share of its best."""
    if cosines is None or method == "lexical":
        return lexical
    dense: Scores = cosines * (mask & ((cosines >= _UNRELATED) | (lexical > 0)))
    dense /= dense.max(initial=0) or 1
    return dense if method == "dense" else _DENSE_WEIGHT * dense + (1 - _DENSE_WEIGHT) * lexical


@cache
def _library_store() -> Store:
    return Store(None, library_archive(), "the built-in library")
