"""Quick ways to make frozen dataclasses, whose own initializers set one field at a time.

For classes without slots. No `__post_init__` runs, so give only values that it would leave alone.
"""

from typing import Any, TypeVar

T = TypeVar("T")


def made(kind: type[T], fields: dict[str, Any]) -> T:
    """`kind(**fields)`, given every field. It keeps the dict."""
    value = object.__new__(kind)
    object.__setattr__(value, "__dict__", fields)
    return value


def changed(value: T, **changes: Any) -> T:
    """As `dataclasses.replace`."""
    return made(type(value), vars(value) | changes)
