"""The one rule by which symbols match: `ETHUSD`, `eth/usd` and `ETH-USD` are the same."""

import difflib
from collections.abc import Iterable
from functools import cached_property

from tradebrief.prompts.errors import InputError

_MOST_LISTED = 12


def symbol_key(text: str) -> str:
    """A symbol's letters and digits in upper case."""
    return "".join(filter(str.isalnum, text)).upper() or text


class Symbols:
    """A set of symbols in their own spelling. An exact spelling always wins."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in sorted(self.names):
            index.setdefault(symbol_key(name), []).append(name)
        return index

    def find(self, text: str, place: str = "symbol") -> str | None:
        """The symbol that `text` means, if any. More than one is an error."""
        if text in self.names:
            return text
        found = self._by_key.get(symbol_key(text), [])
        if len(found) > 1:
            raise InputError(place, f"{text[:40]!r} is ambiguous; write one of {_listed(found)}")
        return found[0] if found else None

    def require(self, text: str, place: str = "symbol") -> str:
        """The symbol that `text` means, or an error that lists the candidates."""
        if (name := self.find(text, place)) is not None:
            return name
        close = difflib.get_close_matches(symbol_key(text)[:40], self._by_key, _MOST_LISTED)
        names = dict.fromkeys([*(self._by_key[key][0] for key in close), *sorted(self.names)])
        raise InputError(place, f"{text[:40]!r} is unknown; the state has {_listed(list(names))}")


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:40])[1:-1] for name in names[:_MOST_LISTED]) or "no symbols"
    more = len(names) - _MOST_LISTED
    return f"{shown} and {more} more" if more > 0 else shown
