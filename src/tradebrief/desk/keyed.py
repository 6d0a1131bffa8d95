"""The parts of a state that are keyed by symbol, however each spells it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, required, sequence, text
from tradebrief.desk.symbols import Symbols

Rows = list[tuple[Mapping[str, Any], str]]
"""Records that are not read yet, each with its pointer."""


class BySymbol:
    """An object keyed by symbol, looked up by the desk's own spelling of each.

    A null entry counts as absent, unless `nulls` keeps it.
    """

    def __init__(self, raw: object, pointer: str, symbols: Symbols, *, nulls: bool = False) -> None:
        self.pointer = pointer
        self._raw, self._symbols, self._nulls = raw, symbols, nulls

    @lazy_property
    def _fields(self) -> Mapping[Any, Any]:
        return mapping(self._raw, self.pointer)

    @lazy_property
    def keys(self) -> dict[str, Any]:
        """The key of each symbol that has an entry."""
        fields, symbols = self._fields, self._symbols
        keys: dict[str, Any] = {}
        for key in sorted(fields, key=str):
            if fields[key] is None and not self._nulls:
                continue
            symbol = key if key in symbols.names else symbols.spelling(str(key), self.pointer)
            if symbol in keys:
                both = f"{str(keys[symbol])[:40]!r} and {str(key)[:40]!r}"
                raise InputError(self.pointer, f"{both} are one symbol; keep one entry for it")
            keys[symbol] = key
        return keys

    def get(self, symbol: str) -> tuple[Any, str] | None:
        """A symbol's entry and its pointer."""
        if symbol not in self.keys:
            return None
        key = self.keys[symbol]
        return self._fields[key], child(self.pointer, key)

    def items(self) -> list[tuple[str, Any, str]]:
        """Each symbol with its entry and pointer."""
        return [(s, self._fields[key], child(self.pointer, key)) for s, key in self.keys.items()]

    def others(self, symbol: str) -> int:
        """How many entries belong to other symbols."""
        return len(self.keys) - (symbol in self.keys)


def grouped(records: Iterable[Any]) -> dict[str, list[Any]]:
    """Records that are read already, under their symbols and in their order."""
    groups: dict[str, list[Any]] = {}
    for record in records:
        groups.setdefault(record.symbol, []).append(record)
    return groups


def named_rows(raw: object, pointer: str, symbols: Symbols) -> list[tuple[str, Any, str]]:
    """The records of a list, each with the symbol that it names and its pointer."""
    records, names = _named(raw, pointer, symbols)
    return [(name, records[n], f"{pointer}/{n}") for n, name in enumerate(names)]


class RowsBySymbol(Mapping[str, Rows]):
    """The records of a list under the symbol that each names. A group is made when asked for."""

    def __init__(self, raw: object, pointer: str, symbols: Symbols) -> None:
        self._records, names = _named(raw, pointer, symbols)
        self._pointer, self.total = pointer, len(names)
        self._places: dict[str, list[int]] = {name: [] for name in dict.fromkeys(names)}
        for place, name in enumerate(names):
            self._places[name].append(place)

    def __getitem__(self, symbol: str) -> Rows:
        return [(self._records[n], f"{self._pointer}/{n}") for n in self._places[symbol]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def others(self, symbol: str) -> int:
        """How many records belong to other symbols."""
        return self.total - len(self._places.get(symbol, ()))


def _named(raw: object, pointer: str, symbols: Symbols) -> tuple[list[Any], list[str]]:
    """The fields of each record of a list, and the symbol that each names."""
    records, names, exact = list(sequence(raw, pointer)), [], symbols.names
    for n, fields in enumerate(records):
        name = fields.get("symbol") if type(fields) is dict else None
        # With no symbols to match, any spelling stands.
        if type(name) is not str or (exact and name not in exact):
            fields = records[n] = mapping(fields, place := f"{pointer}/{n}")
            name = symbols.spelling(required(text, fields, "symbol", place), place)
        names.append(name)
    return records, names
