"""The comparison page: each changed prompt and its two replies, side by side."""

import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import IO, Any, NamedTuple

from tradebrief.telemetry.comparison import compare_pairs
from tradebrief.telemetry.html_file import document
from tradebrief.telemetry.pairs import Pair
from tradebrief.telemetry.records import Record
from tradebrief.telemetry.summary import Run

MOST_PAIRS = 100
"""The changed pairs that a page holds. Those whose decision changed come first."""

_LONGEST_MATCHED = 2_000  # Lines. Matching them can take time that grows with the square.


class _Spool:
    """A run's records in a temporary file. A run may be too large to hold, or come from a pipe."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[int] = []

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self._offsets.append(self._file.tell())
            pickle.dump(record, self._file)
            yield record

    def __getitem__(self, number: int) -> Record:
        self._file.seek(self._offsets[number])
        record: Record = pickle.load(self._file)
        return record


class Comparison(NamedTuple):
    """Two runs' figures, and the pairs of prompts to show."""

    figures: dict[str, Any]
    pairs: list[dict[str, Any]]
    changed: int
    """The pairs whose prompt or decision changed, shown or not."""

    @classmethod
    def of(cls, a: Run, b: Run, model: str | None, allow: Mapping[str, float]) -> "Comparison":
        with tempfile.TemporaryFile() as file:
            old, new = _Spool(file), _Spool(file)
            figures, pairs = compare_pairs(a, b, model, allow, (old, new))
            changed = [pair for pair in pairs if pair.changes or pair.a.digest != pair.b.digest]
            shown = sorted(changed, key=lambda pair: not pair.changes)[:MOST_PAIRS]
            views = [_view(pair, old[pair.a.number], new[pair.b.number]) for pair in shown]
        return cls(figures, views, len(changed))

    def html(self, names: Sequence[str], metrics: Sequence[Sequence[str]]) -> str:
        """The page. `names` are those of the two runs, and `metrics` the table to print."""
        kept = {key: self.figures[key] for key in ("regressions", "paired", "decisions")}
        data = {**kept, "names": names, "metrics": metrics}
        data |= {"pairs": self.pairs, "changed": self.changed}
        gist = f"Pairs whose prompt or decision changed: {self.changed}."
        return document(" against ".join(names), gist, ["comparison.js"], data)


def _view(pair: Pair, a: Record, b: Record) -> dict[str, Any]:
    return {
        **pair.place._asdict(),
        "decision_time": a.decision_time,
        "changes": pair.changes,
        "same_prompt": a.digest == b.digest,
        "sides": [
            {
                "tokens": record.tokens and record.tokens.total,
                "status": record.outcome and record.outcome.status,
                "findings": record.outcome.findings if record.outcome else (),
                "decision": record.decision,
            }
            for record in (a, b)
        ],
        "replies": _rows(_indented(a.reply), _indented(b.reply)),
        "sections": list(_sections(a, b)),
    }


def _sections(a: Record, b: Record) -> Iterator[dict[str, Any]]:
    """The sections that differ, as far as the records show."""
    old, new = ({section.name: section for section in record.sections} for record in (a, b))
    has_text = all(section.text is not None for section in (*a.sections, *b.sections))
    for name in old | new:
        sides = old.get(name), new.get(name)
        counts = [side and (side.tokens, side.cut) for side in sides]
        texts = [side.text or "" if side and has_text else "" for side in sides]
        if counts[0] != counts[1] or texts[0] != texts[1]:
            yield {"name": name, "counts": counts, "rows": _rows(*texts)}


def _indented(reply: str | None) -> str:
    """A reply that is JSON gets one value a line, so that its changes stand out."""
    try:
        return json.dumps(json.loads(reply or ""), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return reply or ""


def _rows(a: str, b: str) -> list[tuple[str | None, str | None]]:
    """Two texts' lines side by side, with equal lines level. None fills a gap."""
    old, new = a.splitlines(), b.splitlines()
    if max(len(old), len(new)) > _LONGEST_MATCHED:
        return list(zip_longest(old, new))
    spans = SequenceMatcher(None, old, new).get_opcodes()
    return [row for _, i, j, k, m in spans for row in zip_longest(old[i:j], new[k:m])]
