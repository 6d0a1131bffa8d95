"""Rows and records from dicts, models, CSV and DataFrames, which are known by their methods."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tradebrief.data.errors import InputError
from tradebrief.data.files import decode, place_of, read_text
from tradebrief.data.values import plain
from tradebrief.prompts.sections.csv_text import read_csv

TIME_NAMES = (
    "time", "timestamp", "datetime", "date", "at", "as_of", "open_time", "happened_at",
    "published_at", "published", "ts",
)  # fmt: skip
"""Columns taken for a row's time, in order of preference."""

KEY = "key"
"""The name of the column that holds a mapping's keys or an unnamed index."""

_YEARS = range(1_900, 2_200)
_LEAST_TIME = 19_000_101
_NUMBER = re.compile(r"[-+]?[\d.,]*\d%?")
_FIRST = (KEY, *TIME_NAMES, "id", "symbol", "ticker", "name", "open", "high", "low", "close")


class Rows(NamedTuple):
    """Named columns, and rows of values that are not yet made plain."""

    names: list[str]
    rows: Sequence[Sequence[Any]]
    place: str
    keys: Sequence[object] = ()
    """Where the input is a mapping of rows, each row's key in it."""

    def find(self, *wanted: str) -> int | None:
        """The first of the `wanted` columns that is there, whatever its case and spacing."""
        folded = [_fold(name) for name in self.names]
        for name in wanted:
            if name in self.names:
                return self.names.index(name)
            if _fold(name) in folded:
                return folded.index(_fold(name))
        return None

    def require(self, name: object) -> int:
        """The column that a caller names. A DataFrame's own names need not be text."""
        if (column := self.find(str(name), _label(name))) is None:
            known = ", ".join(self.names[:30])
            raise InputError(self.place, f"has no column {name!r}; it has {known}")
        return column

    def key(self, row: int) -> object:
        return self.keys[row] if self.keys else row


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def read_rows(data: Any, place: str, columns: Sequence[str] | None = None) -> Rows:
    """Rows from any supported shape. `columns` names the cells of rows that are plain lists."""
    keys: Sequence[object] = ()
    if isinstance(data, os.PathLike):
        place, data = place_of(data), read_text(data)
    if isinstance(data, str | bytes):
        names, rows = read_csv(data if isinstance(data, str) else decode(data, place), place)
    elif hasattr(data, "itertuples"):
        names, rows = _from_frame(data)
    elif hasattr(data, "to_frame"):
        names, rows = _from_frame(data.to_frame("value" if data.name is None else data.name))
    elif hasattr(data, "to_pylist"):
        names, rows = list(data.column_names), [list(row.values()) for row in data.to_pylist()]
    elif isinstance(shaped := plain(data), dict):
        names, rows, keys = _from_mapping(shaped, place, isinstance(data, Mapping))
    elif isinstance(shaped, Iterable):
        names, rows = _from_list(list(shaped), place, columns)
    else:
        kinds = "a list of dicts or models, a dict of columns, a DataFrame or CSV text"
        raise InputError(place, f"expected {kinds}, not {type(data).__name__}")
    names = [name or (f"column_{n + 1}" if n else KEY) for n, name in enumerate(names)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(place, f"two columns are named {twice[0][:80]!r}; rename one")
    return Rows(names, rows, place, keys)


def read_record(data: Any, place: str) -> dict[Any, Any]:
    """Fields from a dict, a model, a Series, a table of one row or a table of names and values."""
    if not isinstance(data, str | bytes | os.PathLike) and not hasattr(data, "itertuples"):
        if isinstance(fields := plain(data), dict):
            return fields
        raise InputError(place, f"expected a dict or a model, not {type(data).__name__}")
    names, rows, *_ = read_rows(data, place)
    if len(names) == 2 and _NUMBER.fullmatch(names[1]):  # A value, so there is no header.
        rows = [names, *rows]
    elif names and not rows and isinstance(data, str | bytes):
        raise InputError(place, "has names and no values; give a dict, or use prose() for text")
    elif len(rows) <= 1:
        return dict(zip(names, rows[0], strict=True)) if rows else {}
    if len(names) == 2 and len(named := {str(row[0]): row[1] for row in rows}) == len(rows):
        return named
    raise InputError(place, f"has {len(rows)} rows, and a record has one; use table() for it")


def _from_frame(frame: Any) -> tuple[list[str], list[list[Any]]]:
    def label(name: object) -> str:
        parts = name if isinstance(name, tuple) else (name,)
        return " ".join(_label(part) for part in parts if part not in (None, ""))

    levels = list(frame.index.names)
    names = [label(name) for name in frame.columns]
    # `drop=False` leaves an index as a column.
    if (levels == [None] and _are_positions(frame.index)) or set(levels) <= set(names):
        return names, [list(row) for row in frame.itertuples(index=False, name=None)]
    rows = frame.itertuples(name=None)
    if levels == [None] and frame.index.dtype.kind == "M" and "time" not in names:
        levels = ["time"]
    spread = [[*(row[0] if len(levels) > 1 else row[:1]), *row[1:]] for row in rows]
    return [*map(label, levels), *names], spread


def _are_positions(index: Any) -> bool:
    """Whether an unnamed index only numbers the rows. Years and epoch times say more."""
    if index.dtype.kind not in "iu":
        return False
    low, high = (int(index.min()), int(index.max())) if len(index) else (0, 0)
    return low < _LEAST_TIME and not (low in _YEARS and high in _YEARS)


def _label(name: object) -> str:
    """Statements have dates for column names, and pandas prints those with a time of 00:00:00."""
    return str(name).removesuffix(" 00:00:00")


def _from_mapping(
    data: dict[Any, Any], place: str, unordered: bool
) -> tuple[list[str], list[list[Any]], list[object]]:
    values = [plain(value) for value in data.values()]
    if values and all(isinstance(value, list) for value in values):
        if len(lengths := {len(value) for value in values}) > 1:
            problem = f"its columns have from {min(lengths)} to {max(lengths)} values"
            raise InputError(place, f"{problem}; give each the same number")
        named = dict(zip(map(str, data), values, strict=True))
        names = _in_order(named) if unordered else list(named)
        return names, [list(row) for row in zip(*map(named.__getitem__, names), strict=True)], []
    names, rows = _from_list(list(data.values()), place, None)
    keyed = [[key, *row] for key, row in zip(data, rows, strict=True)]
    return ["_" + KEY if KEY in names else KEY, *names], keyed, list(data)


def _from_list(
    data: list[Any], place: str, columns: Sequence[str] | None
) -> tuple[list[str], list[list[Any]]]:
    rows: list[Any] = [row if type(row) is dict else plain(row) for row in data]
    if not any(isinstance(row, dict | list) for row in rows):
        return ["value"], [[row] for row in rows]
    shape = dict if any(isinstance(row, dict) for row in rows) else list
    for number, row in enumerate(rows):
        if not isinstance(row, shape) or (shape is list and len(row) != len(columns or ())):
            remedy = "a dict or a model" if shape is dict else "one name in columns= for each cell"
            raise InputError(f"{place}/{number}", f"cannot be read as a row; give {remedy}")
    if shape is list:
        return [str(name) for name in columns or ()], rows
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if any(isinstance(row, Mapping) for row in data):
        keys = _in_order(keys)
    return [str(key) for key in keys], [[row.get(key) for key in keys] for row in rows]


def _in_order(keys: Iterable[Any]) -> list[Any]:
    """A dict's keys in one order, however they came: time, names and prices first."""

    def place(key: object) -> tuple[int, str]:
        name = str(key).lower()
        return _FIRST.index(name) if name in _FIRST else len(_FIRST), str(key)

    return sorted(keys, key=place)
