"""Fetching live sources side by side. This is the one step that reads the clock, before a build."""

import inspect
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tradebrief.assistant.arguments import list_of
from tradebrief.assistant.attempts import attempt, start
from tradebrief.assistant.caches import CACHE_TIMEOUT, Cache, MemoryCache
from tradebrief.data.errors import InputError
from tradebrief.data.files import valid_utf8
from tradebrief.data.secrets import scrub
from tradebrief.data.values import plain
from tradebrief.prompts.numbers import EXACT_DIGITS
from tradebrief.prompts.sections.readers import read_rows
from tradebrief.prompts.sections.writing import require_text
from tradebrief.prompts.values import summarize

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Kind = Literal["events", "output", "file"]
T = TypeVar("T")

KINDS: dict[Kind, str] = {
    "events": "recent events",
    "output": "command output",
    "file": "file contents",
}
"""The kinds of source, from the most important to the least."""

CACHE_VERSION = 1
MOST_CHARACTERS = 100_000
# Characters past the limit that are scrubbed too, so that the cut cannot expose half of a secret.
_MARGIN = 20_000
_LONGEST_WAIT = 10 * 365 * 86_400

_shared_cache = MemoryCache()


@dataclass(frozen=True)
class Source:
    """A function, sync or async, from a workspace's id to text or data. Times are in seconds."""

    name: str
    read: Callable[[str], object]
    _: KW_ONLY
    kind: Kind = "output"
    """Events and output come oldest first and keep their end; a file keeps its start."""
    timeout: float = 2.0
    ttl: float = 30.0
    """How long a reading is used without calling the function again."""
    stale_for: float = 3_600.0
    """How long after that it may stand in, marked stale, when the function fails."""

    def __post_init__(self) -> None:
        place = f"source {self.name!r}"
        if not (isinstance(self.name, str) and self.name and callable(self.read)):
            raise InputError(place, "give a name, and a function that takes the workspace's id")
        if self.kind not in KINDS:
            raise InputError(place, f"the kind {self.kind!r} is unknown; use {', '.join(KINDS)}")
        for name in ("timeout", "ttl", "stale_for"):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and 0 <= value <= _LONGEST_WAIT):
                raise InputError(place, f"{name} should be a number of seconds, not {value!r}")


@dataclass(frozen=True)
class Reading:
    """What a source gave. A build takes readings, so a replay can pass recorded ones."""

    name: str
    text: str = ""
    _: KW_ONLY
    kind: Kind = "output"
    fetched_at: datetime | None = None
    status: Literal["ok", "stale", "failed"] = "ok"
    problem: str = ""
    """Why it is stale or failed."""
    cut: int = 0
    """How many characters were dropped from a text over the limit."""
    warnings: tuple[str, ...] = ()
    """Trouble with the cache, which goes to the ledger and not to the model."""

    def __post_init__(self) -> None:
        place = f"reading {self.name!r}"
        require_text(self.text, place)
        if self.kind not in KINDS or self.status not in ("ok", "stale", "failed"):
            known = f"a kind of {', '.join(KINDS)} and a status of ok, stale, failed"
            raise InputError(place, f"give {known}")


def fetch(
    sources: Iterable[Source],
    *,
    workspace: str = "default",
    cache: Cache | None = None,
    clock: Callable[[], float] = time.time,
) -> list[Reading]:
    """A reading for each source, in order. No failure of a source or of the cache is raised.

    `cache` defaults to one that the whole process shares. `clock` gives epoch seconds.
    """
    return _Fetch(workspace, cache, clock, None).all(sources)


async def afetch(
    sources: Iterable[Source],
    *,
    workspace: str = "default",
    cache: Cache | None = None,
    clock: Callable[[], float] = time.time,
) -> list[Reading]:
    """As `fetch`, but async sources run on the caller's event loop, where their clients live."""
    import asyncio

    job = _Fetch(workspace, cache, clock, asyncio.get_running_loop())
    return await asyncio.wrap_future(start(partial(job.all, sources)))


class _Fetch:
    def __init__(
        self,
        workspace: str,
        cache: Cache | None,
        clock: Callable[[], float],
        loop: "AbstractEventLoop | None",
    ) -> None:
        if not isinstance(workspace, str):
            raise InputError("workspace", f"give its id as text, not {type(workspace).__name__}")
        self.workspace = workspace
        self.cache = _shared_cache if cache is None else cache
        self.clock = clock
        self.loop = loop

    def all(self, sources: Iterable[Source]) -> list[Reading]:
        listed = list_of(Source, sources, "sources")
        require_distinct([source.name for source in listed])
        started = [start(partial(self.one, source)) for source in listed]
        return [future.result() for future in started]

    def one(self, source: Source) -> Reading:
        stored, trouble = self.cached(partial(self.cache.get, self.workspace, source.name))
        old = _decode(stored, source)
        age = self.clock() - old.fetched_at.timestamp() if old and old.fetched_at else None
        # Another worker's clock may run a little ahead of ours.
        if old and age is not None and abs(age) < source.ttl:
            return old
        # A service may build its sources anew for each request, so one is known by its code.
        target = source.name, id(getattr(source.read, "__code__", type(source.read)))
        new, problem = attempt(partial(self.call, source), source.timeout, target, self.workspace)
        if new is None and old and age is not None and age <= source.ttl + source.stale_for:
            new = replace(old, status="stale", problem=problem)
        elif new is None:
            new = Reading(source.name, kind=source.kind, status="failed", problem=problem)
        elif not trouble and (seconds := source.ttl + source.stale_for):
            store = partial(self.cache.set, self.workspace, source.name, _encode(new), seconds)
            _, trouble = self.cached(store)
        warning = f"live source {source.name!r} went without its cache: {trouble}"
        return replace(new, warnings=(warning,)) if trouble else new

    def cached(self, work: Callable[[], T]) -> tuple[T | None, str]:
        return attempt(work, CACHE_TIMEOUT, id(self.cache), "")

    def call(self, source: Source) -> Reading:
        value = source.read(self.workspace)
        if inspect.isawaitable(value):
            value = self.finish(value, source.timeout)
        whole = _as_text(value)
        size, span = len(whole), MOST_CHARACTERS
        if source.kind == "file":
            text = scrub(whole[: span + _MARGIN])[:span]
        else:
            text = scrub(whole[-span - _MARGIN :])[-span:]
        moment = datetime.fromtimestamp(self.clock(), UTC)
        cut = size - len(text) if size > span else 0
        return Reading(source.name, text, kind=source.kind, fetched_at=moment, cut=max(cut, 0))

    def finish(self, pending: Awaitable[object], timeout: float) -> object:
        import asyncio

        # The caller stops waiting at the timeout; this cancels the work just after it.
        bounded = asyncio.wait_for(pending, timeout + 0.05)
        if self.loop is None:
            return asyncio.run(bounded)
        return asyncio.run_coroutine_threadsafe(bounded, self.loop).result()


def require_distinct(names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"source {twice[0]!r}", "the name is used twice; give each its own")


def _as_text(value: object) -> str:
    """Text as it is, and data as a line for each entry or field."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if hasattr(value, "itertuples"):
        names, rows, *_ = read_rows(value, "the result")
        value = [
            row[0] if names == ["value"] else dict(zip(names, row, strict=True)) for row in rows
        ]
    value = plain(list(value) if isinstance(value, Iterator) else value)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_line(part)}" for key, part in value.items())
    if isinstance(value, list):
        return "\n".join(map(_line, value))
    text, kind = "" if value is None else _line(value), type(value).__name__
    # An object with no text prints as its type's name, which would pass for a reading.
    if text == f"<{kind}>":
        raise TypeError(f"the source gave a {kind}; return text, a list or a dict")
    return text


def _line(value: object) -> str:
    if isinstance(value, str):
        return valid_utf8(value)
    return summarize(value, "", MOST_CHARACTERS, EXACT_DIGITS)


def _encode(reading: Reading) -> str:
    moment = reading.fetched_at and reading.fetched_at.timestamp()
    entry = {"version": CACHE_VERSION, "at": moment, "text": reading.text, "cut": reading.cut}
    return json.dumps(entry)


def _decode(stored: str | None, source: Source) -> Reading | None:
    """A cached reading. An entry that is damaged or from another version is a miss."""
    try:
        entry: Any = json.loads(stored or "")
        if entry["version"] != CACHE_VERSION or not isinstance(entry["text"], str):
            return None
        moment, cut = datetime.fromtimestamp(entry["at"], UTC), int(entry["cut"])
    except (ValueError, TypeError, KeyError, OverflowError, OSError, RecursionError):
        return None
    return Reading(source.name, entry["text"], kind=source.kind, fetched_at=moment, cut=cut)
