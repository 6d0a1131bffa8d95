"""The states to measure, and the prompts to measure for each."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tradebrief.backtest.lines import open_input
from tradebrief.evaluation.facts import role_of
from tradebrief.evaluation.layouts import build
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import parse_json, place_of, read_text
from tradebrief.prompts.lines import read_lines

_MOST_SYMBOLS = 10


class Case(NamedTuple):
    """A state, and the symbol that one prompt is about."""

    place: str
    role: str
    state: Any
    symbol: str | None
    instructions: str


def read_states(paths: Iterable[str | os.PathLike[str]]) -> Iterator[tuple[str, Any]]:
    """Each state with its place, from files of one state, a list of them, or JSON Lines."""
    for path in paths:
        name, found = place_of(path), False
        for number, text in _texts(path):
            place = f"{name}:{number}" if number else name
            value = parse_json(text, place)
            for index, state in enumerate(value if isinstance(value, list) else [value]):
                found = True
                yield place if state is value else f"{place}[{index}]", state
        if not found:
            raise InputError(name, "holds no state; give JSON or JSON Lines")


def _texts(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """The JSON texts of a file with their line numbers, or 0 for the whole file."""
    if os.fspath(path).lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        with open_input(path) as file:  # Streamed, since a backtest may not fit in memory.
            for number, line, fault in read_lines(file):
                if fault:
                    raise InputError(f"{place_of(path)}:{number}", fault)
                yield number, line
        return
    text = read_text(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    yield from lines if len(lines) > 1 and _is_json(lines[0][1]) else [(0, text)]


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def cases_of(states: Iterable[tuple[str, Any]], symbol: str | None = None) -> Iterator[Case]:
    """The prompt that `build` gives for each state.

    One for the whole account says little of any symbol, so those of its first ten follow it.
    """
    for place, state in states:
        try:
            role = role_of(state)
            prompt = build(state, symbol=symbol)
        except InputError as error:
            raise InputError(place, str(error)) from None
        chosen = prompt.meta["symbol"]
        for one in [chosen] if chosen else [None, *prompt.meta["symbols"][:_MOST_SYMBOLS]]:
            yield Case(place, role, state, one, prompt.prefix)
