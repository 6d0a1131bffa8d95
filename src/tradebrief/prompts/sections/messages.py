"""Reading chat messages, from any provider's shape into OpenAI's."""

import json
from collections.abc import Iterator
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.values import plain
from tradebrief.prompts.section import Message
from tradebrief.prompts.sections.readers import read_rows
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import scalar

CHAT_ROLES = {
    "user": "user", "human": "user", "assistant": "assistant", "ai": "assistant",
    "model": "assistant", "tool": "tool", "function": "function",
    "system": "system", "developer": "system",
}  # fmt: skip
TOOL_FIELDS = ("tool_calls", "tool_call_id", "function_call", "name")


def read_messages(data: object, place: str, *, any_speaker: bool) -> Iterator[tuple[str, Message]]:
    """Each message with its pointer, in the shape of OpenAI's chat API."""
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, list | tuple) and all(isinstance(plain(row), list) for row in data):
        read = read_rows(data, place, ("role", "content"))
    else:
        read = read_rows(data, place)
    if not read.rows:
        return
    role, content = read.find("role", "speaker"), read.find("content", "text", "message")
    if role is None or content is None:
        raise InputError(place, 'expected a list of messages such as {"role": ..., "content": ...}')
    extras = {name: column for name in TOOL_FIELDS if (column := read.find(name)) is not None}
    for number, row in enumerate(read.rows):
        here = child(place, number)
        speaker = _speaker(plain(row[role]), f"{here}/role", any_speaker)
        fields = {name: _as_json(row[column], f"{here}/{name}") for name, column in extras.items()}
        message = {"role": speaker, **{name: value for name, value in fields.items() if value}}
        if any_speaker and speaker == "assistant" and isinstance(message.get("name"), str):
            message["role"] = message["name"]  # Agents in a debate differ only by name.
        if row[content] is None and speaker == "user":
            raise InputError(here, "has no content; give its text, or remove the message")
        for part in _with_content(message, plain(row[content]), f"{here}/content"):
            yield f"{here}/content", part


def _speaker(role: object, place: str, any_speaker: bool) -> str:
    if isinstance(role, str) and (known := CHAT_ROLES.get(role.strip().lower())):
        return known
    if isinstance(role, str) and role.strip() and any_speaker:
        return role.strip()
    remedy = "name the speaker" if any_speaker else "give user, assistant or tool"
    raise InputError(place, f"{str(role)[:40]!r} is not a role; {remedy}")


def _as_json(value: object, place: str) -> Any:
    """A copy in JSON's types with sorted keys, so that a prompt shares nothing with its input."""

    def convert(value: Any) -> Any:
        return (
            value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else scalar(value)
        )

    try:
        return json.loads(json.dumps(plain(value), sort_keys=True, default=convert))
    except (TypeError, ValueError, RecursionError):
        raise InputError(place, "cannot be written as JSON; give plain lists and dicts") from None


def _with_content(message: Message, content: object, place: str) -> Iterator[Message]:
    """The message with its content as text. Tool blocks become tool calls and tool messages."""
    if isinstance(content, dict) and "type" not in content:
        content = json.dumps(_as_json(content, place), ensure_ascii=False)
    if not isinstance(content, list | dict):
        yield {**message, "content": "" if content is None else str(content)}
        return
    texts, answered = [], False
    for block in _as_json(content if isinstance(content, list) else [content], place):
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            call = {"arguments": json.dumps(block.get("input", {})), "name": block.get("name")}
            calls = [{"function": call, "id": block.get("id"), "type": "function"}]
            message = {**message, "tool_calls": [*message.get("tool_calls", ()), *calls]}
        elif kind == "tool_result":
            answered = True
            result = {"role": "tool", "tool_call_id": block.get("tool_use_id")}
            flag = "Error: " if block.get("is_error") else ""  # OpenAI's shape has no such field.
            for part in _with_content(result, block.get("content"), place):
                yield {**part, "content": flag + part["content"]}
        elif kind is None:
            texts.append(block if isinstance(block, str) else json.dumps(block, ensure_ascii=False))
        else:
            texts.append(str(block.get("text", f"({cell(str(kind))} not shown)")))
    if texts or not answered:
        yield {**message, "content": "\n".join(texts)}
