"""A store: the built-in library and a user's indexed documents, searched as one."""

from datetime import datetime
from functools import cache
from pathlib import Path

from tradebrief.data.errors import InputError, TradebriefError
from tradebrief.retrieval.archive import PROBE, Archive, StoreError, read_archive
from tradebrief.retrieval.catalog import Catalog, Method, fuse
from tradebrief.retrieval.corpus import check_search, within_budget
from tradebrief.retrieval.documents import Filter, audience_of
from tradebrief.retrieval.embedder import Embedder, Vectors, load_embedder, same_space
from tradebrief.retrieval.folders import PathLike
from tradebrief.retrieval.references import Results

LIBRARY = Path(__file__).parent / "library"


@cache
def library_archive() -> Archive:
    return read_archive(LIBRARY)


class Store:
    """A snapshot of a store, safe to share between threads. Get one with `Store.open`."""

    def __init__(self, catalog: Catalog, place: str) -> None:
        self.place = place
        """Where it was opened from, as errors name it."""
        self.model = catalog.model
        """The name or folder of its embedder."""
        self.warnings = catalog.warnings
        self._catalog = catalog
        self._checked: Embedder | None = None

    @classmethod
    def open(cls, path: PathLike | None = None, *, library: bool = True) -> "Store":
        """The store at `path` on top of the built-in library, or with no path the library alone.

        Raises `StoreError` if it is missing, damaged or from a later release.
        """
        if path is None:
            if not library:
                raise InputError("library", "False leaves nothing to search; give a path too")
            return _library_store()
        return cls(Catalog(read_archive(path), library_archive() if library else None), str(path))

    def __len__(self) -> int:
        return len(self._catalog.chunks)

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
        catalog, era = self._catalog, self._catalog.era(at)
        where = where or Filter()
        audience = audience_of(where)
        mask = catalog.admitted(where) & catalog.visible(era) & catalog.written_for(audience)
        cosines, warnings = None, [*self.warnings, *catalog.unknown_kind(where)]
        try:
            cosines = None if method == "lexical" else catalog.cosines(self._embed(query))
        except TradebriefError as error:
            if method == "dense" or isinstance(error, StoreError):
                raise
            method = "lexical"
            warnings.append(f"the search is lexical only: {error}")
        scores = fuse(cosines, catalog.lexical([query], mask, era), mask, method)
        if method != "dense":
            scores = catalog.favour_exact(query, scores, era)
        found = [catalog.reference(r, scores[r], audience) for r in catalog.best(scores, limit)]
        return within_budget(found, budget, method, warnings)

    def _embed(self, query: str) -> Vectors:
        embedder = load_embedder(self.model)
        if self._checked is not embedder:
            if not same_space(embedder.embed([PROBE])[0], self._catalog.probe):
                problem = f"{self.model} is no longer the model that made its vectors"
                raise StoreError(self.place, f"{problem}; index it again")
            self._checked = embedder
        vector: Vectors = embedder.embed([query])[0]
        return vector


def catalog_of(store: Store) -> Catalog:
    """The store's catalog, for routing. It is a function to keep it out of the public API."""
    return store._catalog


@cache
def _library_store() -> Store:
    return Store(Catalog(None, library_archive()), "the built-in library")
