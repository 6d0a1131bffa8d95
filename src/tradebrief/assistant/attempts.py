"""Calling what may hang. Python cannot stop a thread, so a call that hangs is seldom repeated."""

import contextvars
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from tradebrief.data.secrets import scrub

T = TypeVar("T")

# After a call hangs, the next waits this many seconds, and twice as long for each more that hangs.
_FIRST_PAUSE, _LONGEST_PAUSE = 30.0, 3_600.0
_MOST_WORKSPACES = 8
"""A function that hangs for this many workspaces is paused for all of them."""
_LONGEST_ERROR = 20_000


class _Hung(NamedTuple):
    workspace: str
    since: float


_hung: dict[Hashable, dict["Future[Any]", _Hung]] = {}
_lock = threading.Lock()


def start(work: Callable[[], T]) -> "Future[T]":
    """Run `work` on a daemon thread. A pool would keep the process alive for a hung source."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 (handed to whoever waits)
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def attempt(
    work: Callable[[], T], timeout: float, target: Hashable, workspace: str
) -> tuple[T | None, str]:
    """The result of `work`, or None and what went wrong. `target` names what it calls."""
    deadline, silence = time.monotonic() + timeout, f"no answer within {timeout:g} s"
    if (earlier := _in_the_way(target, workspace)) and not wait([earlier], timeout).done:
        return None, f"{silence}; an earlier call still hangs"
    future = start(work)
    try:
        error = future.exception(max(deadline - time.monotonic(), 0))
    except TimeoutError:
        with _lock:
            _hung.setdefault(target, {})[future] = _Hung(workspace, time.monotonic())
        future.add_done_callback(lambda done: _forget(target, done))
        return None, silence
    if error is None:
        return future.result(), ""
    return None, scrub(f"{type(error).__name__}: {error}"[:_LONGEST_ERROR])[:300].removesuffix(": ")


def _in_the_way(target: Hashable, workspace: str) -> "Future[Any] | None":
    """The hung call, if any, whose pause is not over."""
    with _lock:
        calls = list(_hung.get(target, {}).items())
    own = [call for call in calls if call[1].workspace == workspace]
    for hung, allowed in ((own, 1), (calls, _MOST_WORKSPACES)):
        if len(hung) >= allowed:
            future, (_, since) = hung[-1]
            pause = min(_FIRST_PAUSE * 2 ** min(len(hung) - allowed, 10), _LONGEST_PAUSE)
            if time.monotonic() - since < pause:
                return future
    return None


def _forget(target: Hashable, future: "Future[Any]") -> None:
    with _lock:
        del _hung[target][future]
        if not _hung[target]:
            del _hung[target]
