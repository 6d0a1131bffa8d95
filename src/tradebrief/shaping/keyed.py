"""The parts of a state that are keyed by symbol, however each spells it."""

from collections.abc import Mapping
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, sequence, text
from tradebrief.desk.symbols import Symbols
from tradebrief.shaping.account import Allocation


class BySymbol:
    """An object keyed by symbol, looked up by the state's own spelling of each."""

    def __init__(self, raw: object, pointer: str, symbols: Symbols) -> None:
        self.pointer = pointer
        self._fields = mapping(raw, pointer)
        self.keys: dict[str, Any] = {}
        for key in sorted(self._fields, key=str):
            if self._fields[key] is None:
                continue
            symbol = key if key in symbols.names else symbols.find(str(key), pointer) or str(key)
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


def group_by_symbol(
    raw: object, pointer: str, symbols: Symbols
) -> dict[str, list[tuple[Mapping[str, Any], str]]]:
    """The records of a list, with their pointers, under the symbol that each names."""
    groups: dict[str, list[tuple[Mapping[str, Any], str]]] = {}
    for index, entry in enumerate(sequence(raw, pointer)):
        place = f"{pointer}/{index}"
        fields = entry if type(entry) is dict else mapping(entry, place)
        name = fields.get("symbol")
        if type(name) is not str:
            name = text(name, f"{place}/symbol")
        if name not in symbols.names:
            name = symbols.find(name, place) or name
        groups.setdefault(name, []).append((fields, place))
    return groups


def allocation_of(root: Mapping[str, Any], symbol: str, symbols: Symbols) -> Allocation | None:
    found = BySymbol(root.get("allocations"), "/allocations", symbols).get(symbol)
    return Allocation.read(*found) if found else None
