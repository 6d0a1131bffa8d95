"""What a model has already answered, so that a stopped run resumes where it was."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import read_text

VERSION = 1
_OPENING = '{"tradebrief_answers":'


class Cache:
    """A JSON Lines file of answers by the hash of their request. It is only ever appended to."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers: dict[str, dict[str, Any]] = {}
        text = read_text(path) if path.exists() else ""
        if text.strip() and not _OPENING.startswith(text.lstrip()[: len(_OPENING)].rstrip()):
            raise InputError(str(path), "is not a cache of answers; name a new file with --cache")
        for line in text.split("\n"):
            try:
                entry = json.loads(line)
                version, key, answer = entry["tradebrief_answers"], entry["key"], entry["answer"]
            except (ValueError, LookupError, TypeError, RecursionError):
                continue  # A run was killed as it wrote. That question is asked again.
            if version != VERSION:
                raise InputError(str(path), f"is in format {version!r:.20}; upgrade tradebrief")
            self._answers[key] = answer
        # Opened now, so that a bad path fails before any call is paid for.
        self._append("\n" if text and not text.endswith("\n") else "")

    def get(self, request: object, ask: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The stored answer to `request`, or else what `ask` returns, which is then stored."""
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if key not in self._answers:
            answer = self._answers[key] = ask()
            entry = {"tradebrief_answers": VERSION, "key": key, "answer": answer}
            self._append(json.dumps(entry, separators=(",", ":")) + "\n")
        return self._answers[key]

    def _append(self, text: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(text)
