"""Anthropic's Messages."""

from collections.abc import Iterator, Mapping
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.files import parse_json
from tradebrief.llm.apis.common import (
    Ask,
    Completion,
    Ending,
    ToolCall,
    calls_in,
    figure,
    marked_opening,
)
from tradebrief.prompts.section import Message
from tradebrief.telemetry.replies import Usage

_ENDINGS: dict[str, Ending] = {
    "refusal": "refused",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "schema_enforcement_failed": "failed",
}


def keywords(ask: Ask) -> dict[str, Any]:
    system: list[dict[str, Any]] = []
    turns: list[Message] = []
    for place, message in enumerate(ask.prompt.messages):
        if place == 0 and ask.prompt.prefix:
            blocks = marked_opening(ask.prompt, "text", {"cache_control": {"type": "ephemeral"}})
        else:
            blocks = list(_blocks(message))
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] == "system":
            system += blocks
        elif turns and turns[-1]["role"] == role:  # The results of one round share a turn.
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    request: dict[str, Any] = {"model": ask.model.name, "max_tokens": ask.reserve}
    if system:
        request["system"] = system
    request["messages"] = turns
    if ask.schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": ask.schema}}
    if ask.tools:
        request["tools"] = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in ask.tools
        ]
        request["tool_choice"] = {"type": "none" if ask.must_answer else "auto"}
    return request


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    content = message.get("content") or ""
    if message["role"] == "tool":
        yield {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
    elif content.strip():  # A blank block is refused.
        yield {"type": "text", "text": content}
    for call in calls_in(message):
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call)}


def _input(call: ToolCall) -> dict[str, Any]:
    """Only an object will do, and a history from elsewhere may hold any text."""
    try:
        given = parse_json(call.arguments, "")
    except InputError:
        given = None
    return given if isinstance(given, dict) else {"arguments": call.arguments}


def read(body: Mapping[str, Any]) -> Completion:
    blocks, reason = body["content"], body.get("stop_reason") or ""
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    asked = [block for block in blocks if block["type"] == "tool_use"]
    calls = [ToolCall.of(call["id"], call["name"], call["input"]) for call in asked]
    ending = _ENDINGS.get(reason, "done")
    reason = str((body.get("stop_details") or {}).get("explanation") or reason)
    return Completion(text, calls, ending, reason, _usage(body.get("usage")), body.get("model"))


def _usage(usage: object) -> Usage | None:
    cached = figure(usage, "cache_read_input_tokens")
    written = figure(usage, "cache_creation_input_tokens")
    counts = Usage(
        input_tokens=figure(usage, "input_tokens") + cached + written,  # Its own leaves these out.
        output_tokens=figure(usage, "output_tokens"),
        cache_read_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=figure(usage, "output_tokens_details", "thinking_tokens"),
    )
    return None if counts == Usage() else counts
