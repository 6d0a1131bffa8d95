"""A store: the built-in library and a user's indexed documents, searched as one."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tradebrief.prompts.errors import InputError, TradebriefError
from tradebrief.retrieval.archive import Archive, StoreError, digest, read_archive
from tradebrief.retrieval.conditions import PHRASES
from tradebrief.retrieval.corpus import Corpus, Mask, check_search, within_budget
from tradebrief.retrieval.documents import Filter
from tradebrief.retrieval.embedder import SCALE, Vectors, load_embedder, quantize, same_space
from tradebrief.retrieval.folders import PathLike
from tradebrief.retrieval.lexical import Scores
from tradebrief.retrieval.references import Reference, Results

Method = Literal["fused", "dense", "lexical"]

LIBRARY = Path(__file__).parent / "library"
PROBE = PHRASES["bull"]
"""Every store holds this text's vector, which tells one embedder from another. Never change it."""

DENSE_WEIGHT = 0.7
_UNRELATED = 0.15  # Under this cosine, a chunk is returned only if it shares a word with the query.


@cache
def library_archive() -> Archive:
    return read_archive(LIBRARY)


class Store:
    """A snapshot of a store, safe to share between threads. Get one with `Store.open`."""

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
        self._known = dict(parts[0].others)
        self._vectors = [parts[0].vectors]
        if own and library:
            self._add_library(library)
        # A user's document hides the library's of the same id, from the day that it is known.
        hides: dict[str, float] = {}
        for chunk, moment in zip(chunks[: self.own_size], self.corpus.known_from, strict=False):
            hides[chunk.document.id] = min(moment, hides.get(chunk.document.id, math.inf))
        self._hidden_from = np.full(len(chunks), math.inf)
        for row in range(self.own_size, len(chunks)):
            self._hidden_from[row] = hides.get(chunks[row].document.id, math.inf)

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
        vector, warnings = None, list(self.warnings)
        try:
            vector = None if method == "lexical" else self._embed(query)
        except TradebriefError as error:
            if method == "dense" or isinstance(error, StoreError):
                raise
            method = "lexical"
            warnings.append(f"the search is lexical only: {error}")
        scores = self.score([query], vector, mask, method)
        if method != "dense":
            scores = self.corpus.favour_exact(query, scores)
        found = [self.reference(row, scores[row]) for row in self.corpus.best(scores, limit)]
        return within_budget(found, budget, method, warnings)

    def visible(self, era: float) -> Mask:
        return (self.corpus.known_from <= era) & (era < self._hidden_from)

    def score(
        self, phrases: Sequence[str], vector: Vectors | None, mask: Mask, method: Method
    ) -> Scores:
        """From 0 to 1 for each chunk in `mask`: cosine and BM25, each as a share of its best."""
        lexical = self.corpus.lexical(phrases, mask)
        if vector is None or method == "lexical":
            return lexical
        dense = self._cosines(vector, mask)
        dense[(dense < _UNRELATED) & (lexical == 0)] = 0
        dense /= dense.max(initial=0) or 1
        return dense if method == "dense" else DENSE_WEIGHT * dense + (1 - DENSE_WEIGHT) * lexical

    def vector_of(self, phrases: Sequence[str]) -> Vectors | None:
        """The mean of the stored vectors of condition phrases, with no embedder."""
        found = [v for v in map(self._known.get, map(digest, phrases)) if v is not None]
        return quantize(np.sum(found, axis=0, dtype=np.int64)) if found else None

    def reference(self, row: int, score: float) -> Reference:
        source: Literal["store", "library"] = "store" if row < self.own_size else "library"
        return Reference.of(self.corpus.chunks[row], float(score), source)

    def _add_library(self, library: Archive) -> None:
        probe = self._known[digest(PROBE)]
        if same_space(probe, library.others[digest(PROBE)]):
            self._known.update(library.others)
            self._vectors.append(library.vectors)
            return
        # Another embedder: the user's store holds the library as it was on the day of indexing.
        rows = [self._known.get(digest(chunk.embedded)) for chunk in library.chunks]
        self._vectors.append(np.stack([probe * 0 if row is None else row for row in rows]))
        if missing := sum(row is None for row in rows):
            problem = f"{missing} library chunks are newer than the store and match by words alone"
            self.warnings = (f"{problem}; index the store again",)

    def _embed(self, query: str) -> Vectors:
        embedder = load_embedder(self.model)
        if self.memo.get("checked") is not embedder:
            if not same_space(embedder.embed([PROBE])[0], self._known[digest(PROBE)]):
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

    def _cosines(self, vector: Vectors, mask: Mask) -> Scores:
        import faiss

        bits = np.packbits(mask, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        only = faiss.SearchParameters()
        only.sel = selector
        # A range search has no k, so neither ties at the cut nor padding with -1.
        _, products, rows = self._index.range_search(
            vector[None].astype(np.float32), 0, params=only
        )
        cosines = np.zeros(len(mask))
        cosines[rows] = products
        return cosines / SCALE**2


@cache
def _library_store() -> Store:
    return Store(None, library_archive(), "the built-in library")
