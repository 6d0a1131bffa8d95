"""Finding the JSON objects in a reply, in one pass that never goes back."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_TAG = r"(?i:think|thinking|thought|reasoning)"
_OPEN_QUOTES, _CLOSE_QUOTES = "\u201c\uff02", "\u201d\uff02"
_WIDE = dict(zip("\uff5b\uff5d\uff3b\uff3d\u3010\u3011\uff1a\uff0c", "{}[][]:,", strict=True))
_MARKS = re.escape("{}[]:," + "".join(_WIDE))

_IN_PROSE = re.compile(
    rf"(?P<opening><{_TAG}>)|(?P<closing></{_TAG}>)"
    rf"|[{{\uff5b](?=\s*+(?:[\"'{_OPEN_QUOTES}}}\uff5d]|\w++\s*+:|/[/*]|\Z))"
)
_END_OF_REASONING = re.compile(rf"</{_TAG}>")
# A string may hold a line break, but a stray quote must not swallow the answer that follows it.
_IN_OBJECT = re.compile(
    rf"""\s*+(?:
      (?P<mark>[{_MARKS}])
    | (?P<string>"(?:[^"\\\n]++|\\[^\n]?|\n(?![{{`<]|JSON:))*+"?)
    | (?P<curly>[{_OPEN_QUOTES}](?:[^{_CLOSE_QUOTES}\\\n]++|\\[^\n]?)*+[{_CLOSE_QUOTES}]?)
    | (?P<stop>```|</?{_TAG}>|JSON:|\Z)
    | (?P<word>[^\s"{_OPEN_QUOTES}{_MARKS}`<]++|.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL = re.compile(r"-?(?:[0-9][0-9.eE+-]*|Infinity)|true|false|null|NaN")
_ESCAPE_OR_QUOTE = re.compile(r'(\\.)|"')


@dataclass(slots=True)
class Candidate:
    """An object in the reply. It is `cut` if the reply ends inside it."""

    start: int
    end: int = 0
    ending: Literal["closed", "open", "cut"] = "open"
    keys: set[str] = field(default_factory=set)
    repairs: set[str] = field(default_factory=set)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The object with its repairs made."""
        return "".join(self.pieces)


class Scan(NamedTuple):
    """The objects after the model's reasoning, which ends at `start` unless it is `unfinished`."""

    candidates: list[Candidate]
    start: int
    unfinished: bool


def scan(text: str) -> Scan:
    """The outermost objects that stand outside reasoning tags. A tag inside a string is data."""
    candidates: list[Candidate] = []
    start = position = 0
    while found := _IN_PROSE.search(text, position):
        if found["opening"]:
            end = _END_OF_REASONING.search(text, found.end())
            if not end:
                return Scan([], start, True)
            position = end.end()
            start = start if candidates else position
        elif found["closing"]:  # The chat template wrote the opening tag.
            candidates.clear()
            start = position = found.end()
        else:
            candidates.append(_read_object(text, found.start()))
            position = candidates[-1].end
    return Scan(candidates, start, False)


def _read_object(text: str, start: int) -> Candidate:
    """Follow the brackets even through bad JSON, so that no inner object passes for an answer."""
    found = Candidate(start, start)
    depth, is_json, last = 0, True, ""
    for token in _IN_OBJECT.finditer(text, start):
        kind = token.lastgroup or ""
        word, at = token[kind], token.start(kind)
        if kind == "stop" or (word == "{" and not is_json and text[at - 1] == "\n"):
            found.ending = "cut" if is_json and not word else "open"
            break
        if kind == "word" and token.end() < len(text) and not _LITERAL.fullmatch(word):
            is_json = False
        word = _repaired(kind, word, found.repairs)
        if word == ":" and depth == 1:
            found.keys.add(last.strip("\"'"))
        elif word in ("}", "]") and last == ",":
            found.repairs.add("trailing commas")
            found.pieces[-1] = " "
        found.pieces += (_plain_space(text[found.end : at], found.repairs), word)
        found.end, last = token.end(), word
        depth += (word in ("{", "[")) - (word in ("}", "]"))
        if not depth:
            found.ending = "closed"
            break
    return found


def _repaired(kind: str, word: str, repairs: set[str]) -> str:
    if word in _WIDE:
        repairs.add("full-width punctuation")
        return _WIDE[word]
    if kind == "curly" and len(word) > 1 and word[-1] in _CLOSE_QUOTES:
        repairs.add("curly or full-width quotes")
        return '"' + _ESCAPE_OR_QUOTE.sub(lambda found: found[1] or '\\"', word[1:-1]) + '"'
    if kind == "string" and "\n" in word:
        repairs.add("line breaks inside strings")
    return word


def _plain_space(space: str, repairs: set[str]) -> str:
    if space.isascii():
        return space
    repairs.add("wide or no-break spaces")
    return "\n" * space.count("\n") + " "
