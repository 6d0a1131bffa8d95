"""What an object's keys and a model's types tell the sieve, before it reads any value."""

from collections.abc import Collection
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from tradebrief.data.dating import time_fields
from tradebrief.data.reading import Model
from tradebrief.data.secrets import is_cue, is_secret_name, scrub
from tradebrief.data.series import TIME_COLUMNS, unnamed_time

FIGURES = frozenset((float, int, bool, type(None), datetime))
# Fields of our own models that name a thing. An id may look like a key, and is none.
_NAMES = frozenset(
    ("pointer", "symbol", "id", "trigger_id", "opened_by", "timeframe", "kind", "warnings")
) | {"members"}
_MOST_CACHED_KEYS = 200


class Free(NamedTuple):
    """The fields of a model whose types leave room for a record or a credential.

    A `value` is not among them, since it is judged by the `name` beside it.
    """

    every: tuple[str, ...]
    texts: tuple[str, ...]
    """Those that can only be text."""
    others: tuple[str, ...]
    size: int
    """How many fields the model has, free or not."""


@cache
def free_fields(kind: type[Model]) -> Free:
    hints = {name: field.annotation for name, field in kind.model_fields.items()}
    every = [name for name in hints if name not in (*_NAMES, "value") and _is_free(hints[name])]
    texts = [name for name in every if hints[name] in (str, str | None)]
    others = [name for name in every if name not in texts]
    return Free(tuple(every), tuple(texts), tuple(others), len(hints))


def _is_free(hint: Any) -> bool:
    if parts := get_args(hint):
        return any(map(_is_free, parts[:1] if get_origin(hint) is Annotated else parts))
    return not (hint is ... or hint in FIGURES or getattr(hint, "IS_PLAIN", False))


class Keys(NamedTuple):
    """What an object's keys alone say."""

    dating: tuple[Any, ...]
    """The keys that may date the object, or its rows."""
    times: tuple[tuple[Any, datetime], ...]
    """The keys that are times, as in a series."""
    secret: tuple[Any, ...]
    """The keys whose values are credentials."""
    credentials: tuple[str, ...]
    """The keys that are credentials themselves."""
    cues: tuple[str, ...]
    """The keys that may give away a text under them."""
    is_pair: bool
    """Whether it is a name and a value, as environment variables are often listed."""


PLAIN_KEYS = Keys((), (), (), (), (), is_pair=False)


def _read_keys(keys: Collection[Any]) -> Keys:
    texts = [key for key in keys if isinstance(key, str)]
    unnamed = [key for key in keys if not (isinstance(key, str) and key.isidentifier())]
    read = Keys(
        (*chain(*time_fields(keys)), *TIME_COLUMNS.intersection(keys)),
        tuple([(key, known) for key in unnamed if (known := unnamed_time(key))]),
        tuple(filter(is_secret_name, texts)),
        tuple([key for key in texts if len(key) >= 20 and _scrubbed_key(key) != key]),
        tuple(filter(is_cue, texts)),
        "value" in keys and ("name" in keys or "key" in keys),
    )
    return read if any(read) else PLAIN_KEYS


_cached_keys = lru_cache(maxsize=4096)(_read_keys)
_scrubbed_key = lru_cache(maxsize=1024)(scrub)


def keys_of(fields: Collection[Any]) -> Keys:
    """A state has many objects of few shapes, so each shape is read once."""
    return _cached_keys(tuple(fields)) if len(fields) <= _MOST_CACHED_KEYS else _read_keys(fields)
