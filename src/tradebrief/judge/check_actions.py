"""Checking a portfolio monitor's recommendation."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tradebrief.judge.recommendation import ACTION_FIELDS, Action, Recommendation
from tradebrief.llm.extract import ReplyLike, read
from tradebrief.llm.findings import Checked, Finding, error, listed, quoted, warning
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.expand import resolve
from tradebrief.shaping.state import State

_POINTER = re.compile(r"/[^\s=,;]*")  # A model may add the value that it read there.
_SETTINGS = [name for names in ACTION_FIELDS.values() for name in names]


class _Watched(NamedTuple):
    cohorts: Collection[str]
    document: object


def check_recommendation(reply: ReplyLike, state: object = None) -> Checked[Recommendation]:
    """Read a recommendation and say all that is wrong with it.

    With the `state` that the monitor read, its cohorts and evidence pointers are looked up. A bad
    reply gives findings; a bad state raises.
    """
    watched = None if state is None else _read_watched(state)
    checked, _ = read(reply, Recommendation)
    if (recommendation := checked.value) is None:
        return checked
    findings = list(checked.findings)
    first: dict[tuple[str, str | None], str] = {}
    for index, action in enumerate(recommendation.actions):
        path = f"/actions/{index}"
        findings += _action_findings(action, path)
        findings += _state_findings(action, path, watched) if watched else ()
        subject = action.cohort if action.kind == "tighten_cohort_cap" else None
        if (other := first.setdefault((action.kind, subject), path)) != path:
            findings.append(error("repeated_action", path, f"{other} sets this too", "keep one"))
    return Checked.of(recommendation, findings)


def _action_findings(action: Action, path: str) -> Iterator[Finding]:
    for name in _SETTINGS:
        needed, given = name in ACTION_FIELDS[action.kind], getattr(action, name) is not None
        if needed and not given:
            yield error("missing_field", f"{path}/{name}", f"{action.kind} needs it", "set it")
        elif given and not needed:
            message = f"{action.kind} does not use it"
            yield warning("unused_field", f"{path}/{name}", message, "set it to null")
    if not any(entry.strip() for entry in action.evidence):
        remedy = "give a JSON Pointer or a metric's name from the prompt"
        yield error("no_evidence", f"{path}/evidence", "the action has no evidence", remedy)


def _read_watched(state: object) -> _Watched:
    reader = state if isinstance(state, State) else State(state)
    return _Watched(reader.cohorts, reader.root)


def _state_findings(action: Action, path: str, watched: _Watched) -> Iterator[Finding]:
    cohort = action.cohort if action.kind == "tighten_cohort_cap" else None
    if cohort is not None and cohort not in watched.cohorts:
        remedy = f"use one of {listed(watched.cohorts)}" if watched.cohorts else "drop the action"
        message = f"the state has no cohort {quoted(cohort)}"
        yield error("unknown_cohort", f"{path}/cohort", message, remedy)
    for index, entry in enumerate(action.evidence):
        if pointer := _POINTER.match(entry):
            try:
                resolve(watched.document, pointer[0].rstrip(":."))
            except InputError:
                message = f"the state has nothing at {quoted(pointer[0])}"
                remedy = "copy a pointer or a metric's name from the prompt"
                yield error("unknown_evidence", f"{path}/evidence/{index}", message, remedy)
