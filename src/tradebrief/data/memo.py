"""Reuse of what rarely changes from bar to bar: limits, advice, triggers, yesterday's report.

Results are found by the content of the data, and read from a private copy of it, so nothing that
a caller does to a state afterwards can reach them.
"""

import marshal
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from tradebrief.data.reading import Model

T = TypeVar("T")

_MOST_RESULTS = 512
_MOST_KEYS = 4_096
_UNSET: Any = object()
_LARGEST_KEY = 50_000
_FORMAT = 2  # Later formats write shared objects differently, so equal data would not match.


class Memo(dict[Hashable, Any]):
    """Results by key. No lock is needed, since racing threads make equal values."""

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, worked out once for each `key`. A memo that grows large starts afresh."""
        value: T = self.get(key, _UNSET)
        if value is _UNSET:
            if len(self) >= _MOST_KEYS:
                self.clear()
            value = self[key] = make()
        return value


_results: dict[tuple[object, bytes], Any] = {}
_derived: dict[int, tuple[object, Memo]] = {}


def recall(read: Callable[..., T], *data: Any) -> T:
    """`read(*data)` for a pure `read`, worked out once if `data` is plain and small."""
    try:
        packed = marshal.dumps(data, _FORMAT)
        result: T | None = _results.get((read, packed))
        if result is not None:
            return result
        copy = marshal.loads(packed) if len(packed) <= _LARGEST_KEY else None
        faithful = copy == data  # An array would come back as bytes.
    except ValueError:
        faithful = False
    if not faithful:
        return read(*data)
    if len(_results) >= _MOST_RESULTS:
        _results.clear()
        _derived.clear()
    # Threads may both make a result, which is harmless: they make the same.
    made = _results[read, packed] = read(*copy or ())
    for part in (made, *made) if isinstance(made, tuple) else (made,):
        _derived[id(part)] = part, Memo()
    return made


def derive(source: object, key: Hashable, make: Callable[[], T]) -> T:
    """`make()`, worked out once for each `key` if `source` came from `recall` or `derive`."""
    entry = _derived.get(id(source))
    if entry is None:
        return make()
    made = entry[1].once(key, make)
    if id(made) not in _derived and isinstance(made, tuple | Model):
        _derived[id(made)] = made, Memo()
    return made


def is_recalled(source: object) -> bool:
    """Whether `derive` will remember what it works out for `source`."""
    return id(source) in _derived
