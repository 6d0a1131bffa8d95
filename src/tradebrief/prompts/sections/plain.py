"""Values of any library as plain ones."""

import numbers
from collections import deque
from collections.abc import Mapping, ValuesView
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from tradebrief.prompts.values import entries_of, fields_of

_MISSING_TYPES = ("NAType", "NaTType")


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
