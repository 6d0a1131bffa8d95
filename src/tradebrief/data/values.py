"""Values of any library as plain ones."""

import dataclasses
import numbers
from collections import deque
from collections.abc import Iterable, Mapping, Sequence, Set, ValuesView
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

_MISSING_TYPES = ("NAType", "NaTType")
_NO_FIELDS = frozenset((type(None), bool, int, float, str, list, tuple))


def fields_of(value: object) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a pydantic model or a dataclass, without copying what they hold."""
    if isinstance(value, dict):
        return value
    if type(value) in _NO_FIELDS:
        return None
    if isinstance(value, Mapping):
        return value
    if hasattr(type(value), "model_fields") and isinstance(value, Iterable):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def entries_of(value: object) -> Sequence[Any] | None:
    """The entries of a list, a tuple, a set (sorted) or an array."""
    if isinstance(value, (list, tuple)):
        return value
    if isinstance(value, Set):
        return sorted(value, key=repr)
    listed = value.tolist() if hasattr(value, "tolist") else None
    return listed if isinstance(listed, list) else None


def plain(value: Any) -> Any:
    """`value` as a scalar, a list or a dict, one level deep. NaN and its kin are None.

    A dict's keys are sorted, so that their order cannot change a prompt. A model's are not.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Decimal):
        return None if value.is_nan() else float(value)
    if isinstance(value, float):
        return float(value) if value == value else None
    if type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, date) and hasattr(value, "to_pydatetime"):
        return value.to_pydatetime(warn=False)  # pandas' own times are many times slower.
    if type(value).__name__ == "Period":  # Of pandas. Its text is its day or its time.
        return str(value)
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str | date | timedelta):
        return value
    if hasattr(value, "dtype") and value.dtype.kind in "mM" and not value.shape:
        return value.astype(f"{value.dtype.kind}8[us]").item()  # Nanoseconds would give an int.
    return _plain_container(value)


def _plain_container(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: value[key] for key in sorted(value, key=lambda key: (str(key), repr(key)))}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if (fields := fields_of(value)) is not None:
        return plain(fields["root"]) if list(fields) == ["root"] else fields
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "index") and hasattr(value, "items"):
        return dict(value.items())
    if isinstance(value, deque | range | ValuesView):
        return list(value)
    if (entries := entries_of(value)) is not None:
        return list(entries)
    if hasattr(value, "item"):
        return value.item() if value == value else None
    return float(value) if isinstance(value, numbers.Real) else value


def is_number(value: object) -> bool:
    """Whether `value` is a number that a float holds without loss."""
    return type(value) is float or (type(value) is int and abs(value) < 2**53)
