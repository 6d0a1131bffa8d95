"""The report page and the inspector: one HTML file each, which needs no network.

Data travels as JSON and reaches the document only as text nodes, so markup in it stays text.
"""

import base64
import gzip
import hashlib
import heapq
import html
import json
import random
from importlib.resources import files
from string import Template
from typing import Any

from tradebrief.data.files import valid_utf8
from tradebrief.prompts.prompt import Prompt
from tradebrief.telemetry.records import Record
from tradebrief.telemetry.runs import to_plain
from tradebrief.telemetry.summary import Run, Tally, moment_of

MOST_ROWS = 120_000
"""Prompts whose ledger a page holds. A longer run is sampled; its totals still cover it all."""
MOST_DETAILS = 200
"""Prompts whose text a page holds, and as many again that failed or got a bad reply."""

_SCRIPTS = ("dom.js", "run.js", "panels.js", "timeline.js", "inspector.js", "main.js")


def report_html(run: Run, *, title: str = "Run report", model: str | None = None) -> str:
    """The report page for a run. `model` prices the prompts."""
    return render(run, Tally(model), title)


def inspector_html(prompt: Prompt) -> str:
    """A page that shows one prompt section by section, with what was dropped."""
    record = Record.of(prompt, text=True)
    return render([record], Tally(), f"{record.role.capitalize()} prompt", single=True)


class _Sample:
    """The `size` items with the highest draws, in the order in which they came."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[float, int, Any]] = []

    def offer(self, draw: float, number: int, item: object) -> None:
        add = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        add(self._heap, (draw, number, item))

    def items(self) -> dict[int, Any]:
        return {number: item for _, number, item in sorted(self._heap, key=lambda kept: kept[1])}


def render(run: Run, tally: Tally, title: str, *, single: bool = False) -> str:
    """The page for `run`, which is read once and added to `tally` on the way."""
    # Drawn at random, since every nth record of a run that cycles through symbols misses some.
    draws = random.Random(0)
    rows, typical, troubled = _Sample(MOST_ROWS), _Sample(MOST_DETAILS), _Sample(MOST_DETAILS)
    largest = _Sample(1)
    names: dict[tuple[str, str], int] = {}
    for number, record in enumerate(tally.follow(run)):
        draw, status = draws.random(), _status(record)
        has_text = any(section.text is not None for section in record.sections)
        rows.offer(draw, number, _row(number, record, names))
        (typical if status in (None, "valid") else troubled).offer(draw + has_text, number, record)
        largest.offer(record.tokens.total if record.tokens else -1, number, record)
    chosen = typical.items() | troubled.items() | largest.items()
    lines = rows.items() | {number: _row(number, r, names) for number, r in chosen.items()}
    texts: dict[str, int] = {}
    summary = tally.to_dict()
    data = {
        "title": title,
        "single": single,
        "summary": summary,
        "names": list(names),
        "details": {number: _details(record, texts) for number, record in chosen.items()},
        "texts": list(texts),
    }
    table = gzip.compress(f"[{','.join(lines.values())}]".encode(), compresslevel=6, mtime=0)
    style, script = _asset("page.css"), "".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        title=html.escape(valid_utf8(title)),
        prompts=summary["prompts"],
        over_budget=summary["over_budget"],
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}",
        style=style,
        script=script,
        data=_compact(data).replace("<", "\\u003c"),
        rows=base64.b64encode(table).decode(),
    )


def _status(record: Record) -> str | None:
    if record.tokens is None:
        return "failed"
    if record.over_budget:
        return "over_budget"
    return record.outcome.status if record.outcome else None


def _row(number: int, record: Record, names: dict[tuple[str, str], int]) -> str:
    """A record as a JSON array, in the order that `readRow` in run.js expects."""
    ledger: list[int] = []
    for s in record.sections:
        name = names.setdefault((record.role, s.name), len(names))
        ledger += name, s.tokens, s.shown, s.cut, s.withheld, s.shortened, s.deduplicated
    moment = moment_of(record)
    place = number, moment and int(moment.timestamp()), record.line
    labels = record.role, record.symbol, record.mode, record.template_id, _status(record)
    sizes = record.tokens and record.tokens.total, record.ceiling, record.raw_tokens
    limits = [(name, used, record.limits[name]) for name, used in record.used.items()]
    return _compact([*place, *labels, *sizes, limits, ledger])


def _details(record: Record, texts: dict[str, int]) -> dict[str, Any]:
    plain = to_plain(record)
    for section in plain.get("sections", ()):
        if "text" in section:  # Instructions repeat in every prompt, so each text is stored once.
            section["text"] = texts.setdefault(section["text"], len(texts))
    return plain


def _compact(data: object) -> str:
    return json.dumps(data, separators=(",", ":"))


def _asset(name: str) -> str:
    return files("tradebrief.telemetry").joinpath("assets", name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    """How a content security policy allows one inline script or style sheet."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
