"""OpenAI's Chat Completions, which Ollama, vLLM and llama.cpp speak too."""

from collections.abc import Mapping
from typing import Any

from tradebrief.llm.apis.common import (
    Ask,
    Completion,
    Ending,
    calls_in,
    openai_caching,
    openai_usage,
    strict_format,
)
from tradebrief.llm.model import openai_generation

_ENDINGS: dict[str, Ending] = {
    "length": "cut_off",
    "content_filter": "refused",
    "abort": "failed",
    "error": "failed",
}


def keywords(ask: Ask) -> dict[str, Any]:
    messages, caching = openai_caching(ask, "text")
    # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
    limit = "max_completion_tokens" if openai_generation(ask.model) else "max_tokens"
    request = {"model": ask.model.name, "messages": messages, limit: ask.reserve, **caching}
    if ask.schema:
        request["response_format"] = {"type": "json_schema", "json_schema": strict_format(ask)}
    if ask.tools:
        request["tools"] = [{"type": "function", "function": tool} for tool in ask.tools]
        request["tool_choice"] = "none" if ask.must_answer else "auto"
    return request


def read(body: Mapping[str, Any]) -> Completion:
    usage, model = openai_usage(body.get("usage"), "prompt", "completion"), body.get("model")
    if failure := body.get("error"):  # A gateway may send this with status 200.
        return Completion("", [], "failed", str(failure), usage, model)
    choice = body["choices"][0] if body["choices"] else {}
    message, reason = choice.get("message") or {}, choice.get("finish_reason") or ""
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if refusal := message.get("refusal"):
        return Completion(text, [], "refused", str(refusal), usage, model)
    return Completion(text, calls_in(message), _ENDINGS.get(reason, "done"), reason, usage, model)
