"""What a model has already answered, so that a stopped run resumes where it was."""

import codecs
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from types import UnionType
from typing import Any

from tradebrief.data.errors import InputError

VERSION = 1
_OPENING = b'{"tradebrief_answers":'

Shape = Mapping[str, type | UnionType]
"""The fields of an answer, with their types."""


class Cache:
    """A JSON Lines file of answers by the hash of their request. It is only ever appended to.

    A torn or damaged line costs only its own answer, which is asked for again.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers: dict[str, dict[str, Any]] = {}
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8) if path.exists() else b""
        # A power cut leaves zeros where the last writes should be.
        lines = [line.strip(b"\0 \t") for line in data.splitlines()]
        all_torn = all(map(_OPENING.startswith, lines))
        if not (all_torn or any(line.startswith(_OPENING) for line in lines)):
            problem = "is not a cache of answers in plain UTF-8; name a new file with --cache"
            raise InputError(str(path), problem)
        for line in lines:
            self._load(line)
        # Opened now, so that a bad path fails before any call is paid for.
        self._append("\n" if data and not data.endswith(b"\n") else "")

    def get(
        self, request: object, ask: Callable[[], dict[str, Any]], shape: Shape
    ) -> dict[str, Any]:
        """The stored answer to `request`, or else what `ask` returns, which is then stored."""
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        answer = self._answers.get(key, {})
        if not all(name in answer and isinstance(answer[name], shape[name]) for name in shape):
            answer = self._answers[key] = ask()
            entry = {"tradebrief_answers": VERSION, "key": key, "answer": answer}
            self._append(json.dumps(entry, separators=(",", ":")) + "\n")
        return answer

    def _load(self, line: bytes) -> None:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            return
        match entry:
            case {"tradebrief_answers": int(version)} if version > VERSION:
                raise InputError(str(self._path), f"is in format {version}; upgrade tradebrief")
            case {"key": str(key), "answer": dict(answer)}:
                self._answers[key] = answer

    def _append(self, text: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(text)
