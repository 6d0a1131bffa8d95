"""From a reply, as text or data, to the one typed answer that it holds."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from tradebrief.data.errors import InputError
from tradebrief.data.files import check_nesting, parse_json
from tradebrief.data.pointers import child
from tradebrief.llm.errors import ReplyError
from tradebrief.llm.findings import Checked, Finding, error, listed, quoted, warning
from tradebrief.llm.reply_model import ReplyModel
from tradebrief.llm.scan import Candidate, scan

MAX_CHARACTERS = 4 * 1024 * 1024

M = TypeVar("M", bound=BaseModel)
ReplyLike = str | Mapping[str, Any] | BaseModel

_ONE_OBJECT = "reply with one complete JSON object"
_NEARBY = 200  # How far to look around an object for what introduces or follows it.
_FENCE = r"(?:```\w*\s*)?"
JSON_MARKER = rf"[*#]{{0,6}} ?JSON\**[:\uff1a]\**\s*{_FENCE}\Z"
_MARKED = re.compile(rf"^[ \t]*{JSON_MARKER}", re.MULTILINE)
_LEAD_IN = re.compile(rf"(?:^|[:\uff1a])[ \t]*{_FENCE}\Z", re.MULTILINE)
_LINE_END = re.compile(r"[ \t\r]*(?:\n|```|\Z)")
_ONLY_FENCE = re.compile(rf"\s*+{_FENCE}")
_PROMISE = re.compile(r"(?:JSON:\s*(?:```)?|```json)\Z")
_NEXT_KEY = r""",\s*+"\w++"\s*+:\s*+"""
_MORE_FIELDS = re.compile(rf"[\s}}\]]*+{_NEXT_KEY}")
_FIELD_BEFORE = re.compile(rf"{_NEXT_KEY}\Z")


class Answer(NamedTuple):
    """The answer's data, the prose before it, and what was done to read it."""

    data: Any
    preface: str = ""
    findings: tuple[Finding, ...] = ()


def extract(reply: ReplyLike, model: type[BaseModel]) -> Answer:
    """The object in a reply that is meant as a `model`. Raises `ReplyError` if there is none."""
    try:
        if isinstance(reply, BaseModel):
            ours = isinstance(reply, ReplyModel)  # Another model's defaults may not be ours.
            return Answer(reply.model_dump(warnings=False, exclude_unset=ours))
        if isinstance(reply, Mapping):
            check_nesting(reply, "")
            return Answer(dict(reply))
        if isinstance(reply, str):
            return _from_text(reply, model)
    except InputError as bad:
        raise _failure("unparsable", f"the object cannot be read: {bad}", _ONE_OBJECT) from None
    raise _failure("unparsable", f"the reply is a {type(reply).__name__}", _ONE_OBJECT)


def read(reply: ReplyLike, model: type[M]) -> tuple[Checked[M], Answer]:
    """A reply checked against the schema of `model` alone, and the answer as it was written."""
    try:
        answer = extract(reply, model)
    except ReplyError as failure:
        return Checked(None, failure.findings), Answer(None)
    try:
        if issubclass(model, ReplyModel):
            value: M = model.model_validate(answer.data)
        else:  # A strict model takes text for a date or an enum only from JSON.
            value = model.model_validate_json(json.dumps(answer.data))
    except ValidationError as failure:
        findings = _schema_findings(failure, answer.data)
        return Checked.of(None, [*findings, *answer.findings]), answer
    return Checked(value, answer.findings), answer


def _failure(code: str, message: str, remedy: str) -> ReplyError:
    return ReplyError([error(code, "", message, remedy)])


def _from_text(text: str, model: type[BaseModel]) -> Answer:
    if len(text) > MAX_CHARACTERS:
        raise _failure(
            "too_large", f"the reply is over {MAX_CHARACTERS:,} characters", "shorten it"
        )
    text = text.removeprefix("\ufeff").strip()
    if not text:
        raise _failure("empty_reply", "the reply is empty", _ONE_OBJECT)
    candidates, start, unfinished = scan(text)
    if unfinished or (candidates and candidates[-1].ending == "cut") or _PROMISE.search(text[-40:]):
        where = "inside its reasoning" if unfinished else "before its JSON object ends"
        raise _failure("cut_off", f"the reply stops {where}", "write less, or allow more tokens")

    *passed_over, chosen = _contenders(text, start, candidates, model)
    if chosen.ending == "open":
        raise _failure("unparsable", "the JSON object is never closed", _ONE_OBJECT)
    if _is_part(text, chosen):
        message = "fields stand outside the JSON object, which is closed too early"
        raise _failure("unparsable", message, "match the brackets")
    findings = []
    if chosen.repairs:
        message = f"read in spite of {listed(sorted(chosen.repairs))}"
        findings.append(warning("repaired", "", message, "write plain JSON"))
    written = chosen.text
    if any(other.text != written for other in passed_over):
        message = "the reply holds more than one answer, and the last was taken"
        findings.append(warning("several_answers", "", message, _ONE_OBJECT))
    return Answer(parse_json(written, ""), text[start : chosen.start], tuple(findings))


def _contenders(
    text: str, start: int, candidates: list[Candidate], model: type[BaseModel]
) -> list[Candidate]:
    """The objects that read as whole answers rather than as quotations. The last one counts.

    They are told apart by their keys and not by being valid, or a sound draft would win over a
    faulty final answer.
    """

    def after(pattern: re.Pattern[str], found: Candidate, word: str = "") -> bool:
        span = max(found.start - _NEARBY, 0), found.start
        return text.find(word, *span) >= 0 and bool(pattern.search(text, *span))

    if len(candidates) == 1 and _is_all(text, start, candidates[0]):
        return candidates
    keyed = {
        about.validation_alias if isinstance(about.validation_alias, str) else name: about
        for name, about in model.model_fields.items()
    }
    fields, required = set(keyed), {key for key, about in keyed.items() if about.is_required()}
    marked = next((found for found in reversed(candidates) if after(_MARKED, found, "JSON")), None)
    pool = [
        found
        for found in candidates
        if (marked is None or found.start >= marked.start)
        and (found is marked or 2 * len(found.keys & fields) >= max(len(found.keys), 1))
    ]
    if not pool:
        where = " after its reasoning" if start else ""
        kind = model.__name__.lower()
        raise _failure("unparsable", f"the reply holds no {kind} object{where}", _ONE_OBJECT)

    most = max(len(found.keys & fields) for found in pool)

    def is_whole(found: Candidate) -> bool:
        complete = bool(required) and required <= found.keys
        return found is marked or complete or 2 * len(found.keys & fields) > most

    def is_set_apart(found: Candidate) -> bool:
        ends_line = found.ending == "open" or _LINE_END.match(text, found.end)
        return found is marked or bool(ends_line and after(_LEAD_IN, found))

    whole = [found for found in pool if is_whole(found)]
    whole = [found for found in whole if is_set_apart(found)] or whole
    for later in pool:
        if later.start <= whole[-1].start:
            continue
        if later.ending == "open" and is_set_apart(later):
            return [later]
        # Where every field is optional, a few of them are an answer unless they are an aside.
        is_aside = is_set_apart(whole[-1]) and not is_set_apart(later)
        if is_whole(later) or not (required or is_aside):
            message = "two objects could each be the answer"
            raise _failure("ambiguous_reply", message, _ONE_OBJECT)
    return whole


def _is_part(text: str, found: Candidate) -> bool:
    """One bracket too many leaves a sound object, and the rest of the answer beside it."""
    before = max(found.start - _NEARBY, 0), found.start
    return bool(_MORE_FIELDS.match(text, found.end) or _FIELD_BEFORE.search(text, *before))


def _is_all(text: str, start: int, found: Candidate) -> bool:
    before, rest = text[start : found.start], text[found.end :]
    return bool(_ONLY_FENCE.fullmatch(before) and _ONLY_FENCE.fullmatch(rest))


def _schema_findings(failure: ValidationError, data: object) -> Iterator[Finding]:
    for problem in failure.errors(include_url=False, include_context=False):
        if problem["type"] == "missing":
            path = child(_pointer(problem["loc"][:-1], data), problem["loc"][-1])
            yield error("missing_field", path, "a required field is missing", "add it")
            continue
        path = _pointer(problem["loc"], data)
        if problem["type"] == "extra_forbidden":
            yield error("unknown_field", path, "the schema has no such field", "remove it")
        else:
            wanted = _WANTED.get(problem["type"]) or problem["msg"].replace(
                "Input should", "it must"
            )
            yield error("bad_value", path, f"{_shown(problem['input'])} does not fit", wanted)


def _pointer(steps: Sequence[str | int], data: Any) -> str:
    """pydantic also names the members of a union, which are no places in the reply."""
    path = ""
    for step in steps:
        with suppress(LookupError, TypeError):
            data, path = data[step], child(path, step)
    return path


_WANTED = {
    "tuple_type": "it must be a list, empty if there is nothing",
    "model_type": "it must be an object",
    "dict_type": "it must be an object",
}


def _shown(value: object) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, float | bool) or (isinstance(value, int) and abs(value) < 1e18):
        return str(value).lower()
    kinds = {type(None): "null", dict: "an object", list: "a list"}
    return kinds.get(type(value), "this value")
