"""The parts of a state that are keyed by symbol, however each spells it."""

from collections.abc import Iterable, Mapping
from typing import Any

from tradebrief.data.errors import InputError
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
        self._fields = mapping(raw, pointer)
        self.keys: dict[str, Any] = {}
        for key in sorted(self._fields, key=str):
            if self._fields[key] is None and not nulls:
                continue
            symbol = key if key in symbols.names else symbols.spelling(str(key), pointer)
            if symbol in self.keys:
                both = f"{str(self.keys[symbol])[:40]!r} and {str(key)[:40]!r}"
                raise InputError(pointer, f"{both} are one symbol; keep one entry for it")
            self.keys[symbol] = key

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
    rows = []
    for index, entry in enumerate(sequence(raw, pointer)):
        place = f"{pointer}/{index}"
        fields = entry if type(entry) is dict else mapping(entry, place)
        name = fields.get("symbol")
        if type(name) is not str:
            name = required(text, fields, "symbol", place)
        rows.append(
            (name if name in symbols.names else symbols.spelling(name, place), fields, place)
        )
    return rows


def group_by_symbol(raw: object, pointer: str, symbols: Symbols) -> dict[str, Rows]:
    """The records of a list under the symbol that each names."""
    groups: dict[str, Rows] = {}
    for name, fields, place in named_rows(raw, pointer, symbols):
        groups.setdefault(name, []).append((fields, place))
    return groups
