"""Building the assistant's prompt."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from tradebrief.assistant.comparison import Comparison
from tradebrief.assistant.desk import read_desk
from tradebrief.assistant.documents import Document
from tradebrief.assistant.live import Reading
from tradebrief.assistant.providers import Connection, Example, Tool
from tradebrief.assistant.role import GROUNDING, ROLE, Inquiry
from tradebrief.assistant.searching import search
from tradebrief.data.errors import InputError
from tradebrief.data.files import place_of, read_json
from tradebrief.data.times import read_time
from tradebrief.profiles import BudgetLike, budget_for
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.sections.writing import require_text
from tradebrief.retrieval import Store
from tradebrief.retrieval.folders import PathLike
from tradebrief.telemetry import observe

if TYPE_CHECKING:
    from tradebrief.llm import Model

Readable = Document | PathLike


class Options(TypedDict, total=False):
    """The further keywords of `build`."""

    docs: Readable | Sequence[Readable] | None
    """Documents, or the paths of their files."""
    history: object
    """Earlier `{role, content}` messages, oldest first, or the path of their JSON file."""
    style: str
    timezone: str | tzinfo
    now: datetime | str | None
    """The caller's time. The default is the state's decision time, never the clock."""
    live: Sequence[Reading]
    """What `fetch` returned."""
    events: object
    """Recent events, in any shape that `sections.dated` reads."""
    workspace: Sequence[Connection]
    tools: Sequence[Tool]
    examples: Sequence[Example]
    store: Store | PathLike | None
    """A reference store to search for the question."""
    files: PathLike | None
    """A folder of documents to search for the question."""
    role: Role[Inquiry]
    """`ROLE` with your own changes."""
    flags: Mapping[str, bool] | None
    """Providers to switch on or off for this prompt, such as `{"markets": False}`."""


def build(
    state: object,
    question: str,
    *,
    baseline: bool = False,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> Prompt:
    """The prompt for a question about `state`: a strategist's, a judge's or any other object.

    A `baseline` is the control: the same prompt without live state, documents or references.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"build() got an unexpected keyword argument {min(unknown)!r}")
    return observe("assistant", lambda: _build(state, question, baseline, budget, options))


def compare(
    state: object,
    question: str,
    model: "Model | str | None" = None,
    *,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> Comparison:
    """The prompt and its baseline, and `model`'s answer to each. It prints side by side."""
    read, sides = with_files_read(options), (False, True)
    if model is None:
        full, control = (build(state, question, baseline=b, budget=budget, **read) for b in sides)
        return Comparison(full, control)
    from tradebrief.assistant.calling import call

    one, other = (call(state, question, model, baseline=b, budget=budget, **read) for b in sides)
    return Comparison(one.prompt, other.prompt, (str(one.value), str(other.value)))


def _build(
    state: object, question: str, baseline: bool, budget: BudgetLike, options: Options
) -> Prompt:
    if not require_text(question, "question").strip():
        raise InputError("question", "is empty; say what to ask")
    role, flags = options.get("role", ROLE), dict(options.get("flags") or {})
    if baseline:
        flags |= {name: False for name in GROUNDING if name in role.providers}
    now = None if options.get("now") is None else read_time(options["now"], "now")
    desk = read_desk(state, now)
    now = now or desk.as_of
    if now is None and options.get("events") is not None:
        raise InputError("now", "is needed to date events, and the state has no time; give now=")
    store, files = options.get("store"), options.get("files")
    found = search(question, now, store, files) if role.is_on("references", flags) else None
    ask = Inquiry(
        question=question,
        desk=desk,
        budget=budget_for("assistant", budget),
        now=now,
        timezone=options.get("timezone") or "UTC",
        style=options.get("style") or "formal",
        docs=_read_documents(options.get("docs")) if role.is_on("documents", flags) else (),
        history=_read_history(options.get("history")),
        live=options.get("live") or (),
        events=options.get("events"),
        workspace=options.get("workspace") or (),
        tools=options.get("tools") or (),
        examples=options.get("examples") or (),
        references=found,
    )
    prompt = fit(role.sections(ask, flags), ask.budget)
    return replace(prompt, meta=_meta(ask, prompt, baseline))


def with_files_read(options: Options) -> Options:
    """The options with files and iterators read once, for several builds."""
    listed: Any = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
    read: Options = listed
    docs, history = _read_documents(read.get("docs")), _read_history(read.get("history"))
    return {**read, "docs": docs, "history": history}


def _read_documents(docs: Readable | Sequence[Readable] | None) -> list[Document]:
    if docs is None:
        return []
    listed = list(docs) if isinstance(docs, Iterable) and not isinstance(docs, str) else [docs]
    for doc in listed:
        is_path = isinstance(doc, str | os.PathLike) and "\n" not in str(doc)
        if not (is_path or isinstance(doc, Document)):
            raise InputError("docs", "give a file's path, or wrap the text as Document(text)")
    return [doc if isinstance(doc, Document) else Document.read(doc) for doc in listed]


def _read_history(history: object) -> object:
    """The messages in a JSON file, if `history` is a path: a list, bare or under `messages`."""
    if not isinstance(history, str | os.PathLike):
        return history
    messages = read_json(history)
    if isinstance(messages, dict):
        messages = messages.get("messages", messages.get("history"))
    if not isinstance(messages, list):
        raise InputError(place_of(history), 'expected a JSON list of {"role": ..., "content": ...}')
    return messages


def _meta(ask: Inquiry, prompt: Prompt, baseline: bool) -> dict[str, Any]:
    entry = prompt.section("references")
    found = ask.references.references if ask.references and entry else ()
    return {
        "role": "assistant",
        "mode": "baseline" if baseline else "grounded",
        "symbol": None,
        "symbols": sorted(ask.desk.symbols),
        "decision_time": ask.now.isoformat() if ask.now else None,
        "references": [r.to_dict() for r in found if entry and r.id in entry.kept],
    }
