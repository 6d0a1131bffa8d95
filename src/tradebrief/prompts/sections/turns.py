"""Conversations: the newest whole turns, as chat messages or as a quoted transcript."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from tradebrief.data.errors import InputError
from tradebrief.prompts.counting import count_tokens
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.section import Form, Item, Message, Section
from tradebrief.prompts.sections.messages import CHAT_ROLES, TOOL_FIELDS, read_messages
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.sections.writing import require_text
from tradebrief.prompts.text import cell, cut, escape, fence

Turn = list[tuple[str, Message]]
"""Messages that stay or go together, each with its pointer."""

_MARKER_OPENING = re.compile(r"\[ *omitted", re.IGNORECASE)
_LONGEST_MESSAGE = 200_000
_SHORTEST_CUT = 80
_WORDS_A_TOKEN = 4  # More than any tokenizer packs into one.
_TEXTS = ("content", "arguments")


def conversation(
    name: str,
    messages: object,
    *,
    quote: bool = False,
    stride: int = 1,
    long_turn: int = 1_000,
    clean: Callable[[str], str] | None = None,
    **options: Unpack[Options],
) -> Section:
    """The newest whole turns of `{role, content}` messages, given oldest first.

    A turn is a question with its tool calls, their results and its answer. With `quote` the turns
    print as a transcript, in which any speaker may talk, and not as chat messages. With a `stride`
    they drop that many at a time, so the text before the newest turn seldom changes. Only a turn
    of more than `long_turn` tokens may be cut. `clean` first rewrites each message's content and
    its tool calls' arguments.
    """
    pointer = pointer_of(name, options)
    for option, value in (("stride", stride), ("long_turn", long_turn)):
        if type(value) is not int or value < 1:
            raise InputError(option, f"give a whole number of 1 or more, not {value!r}")
    if not quote and options.get("role", "user") != "user":
        raise InputError(f"section {name!r}", "chat messages cannot be system text; use quote=True")
    read = list(read_messages(messages, pointer or name, any_speaker=quote))
    # An old system message would speak with the authority of today's instructions.
    spoken = [pair for pair in read if quote or pair[1]["role"] != "system"]
    turns = _turns(spoken)
    # Blocks are counted from the oldest turn, so a new turn never moves their edges.
    edge = max(len(turns) - 1, 0) // stride * stride
    blocks = [turns[start : start + stride] for start in range(0, edge, stride)]
    blocks += [[turn] for turn in turns[edge:]]
    items, words, cap = [], 0, options.get("cap")
    required = len(blocks) if options.get("required") else options.get("keep") or 0
    for rank, whole in enumerate(blocks[::-1][: most_items(options)]):
        if cap and words > _WORDS_A_TOKEN * cap and rank >= required:
            break  # No older turn could be shown, so none is cleaned or counted.
        block = [[(place, _rewritten(m, clean, _TEXTS)) for place, m in turn] for turn in whole]
        forms = [_form(block, quote, None), _form(block, quote, long_turn)]
        ladder = forms[1:] if stride > 1 or forms[0] == forms[1] else forms
        items.append(Item(*ladder, count=len(block), order=-rank))
        words += _words_in(ladder[-1])
    return section_of(
        name,
        items,
        options,
        total=len(turns),
        kind="earlier turns",
        contiguous=True,
        withheld=[Omission(len(read) - len(spoken), "system messages", pointer)],
        **dict[str, Any]({} if quote else {"title": ""}),
    )


def question(text: str, name: str = "question") -> Section:
    """A user message of its own that holds exactly `text`, and is never trimmed."""
    if not require_text(text, name).strip():
        raise InputError(name, "is empty; say what to ask")
    return Section(name, [Item(({"role": "user", "content": text},))], required=True)


def _words_in(form: Form) -> int:
    texts = [message["content"] for message in form] if isinstance(form, tuple) else [str(form)]
    return sum(len(text.split()) for text in texts)


def _rewritten(value: Any, change: Callable[[str], str] | None, keys: Sequence[str]) -> Any:
    """`value` with the text under each of `keys` changed, however deep it lies."""
    if change and isinstance(value, list):
        return [_rewritten(part, change, keys) for part in value]
    if change and isinstance(value, dict):
        return {
            key: change(part)
            if key in keys and isinstance(part, str)
            else _rewritten(part, change, keys)
            for key, part in value.items()
        }
    return value


def _turns(messages: Sequence[tuple[str, Message]]) -> list[Turn]:
    """A turn starts at a question, unless a tool call before it gets its result after it."""
    result_at = {
        str(m["tool_call_id"]): n for n, (_, m) in enumerate(messages) if "tool_call_id" in m
    }
    waiting: set[str] = set()
    turns: list[Turn] = []
    before = ""
    for number, (place, message) in enumerate(messages):
        role = message["role"]
        waiting = {call for call in waiting if result_at.get(call, 0) >= number}
        debater = role not in CHAT_ROLES and before != "tool"
        opens = before != "user" and (role == "user" or debater)
        if not turns or (opens and not waiting):
            turns.append([])
        turns[-1].append((place, message))
        calls = message.get("tool_calls")
        if isinstance(calls, list):
            waiting.update(str(call.get("id")) for call in calls if isinstance(call, dict))
        waiting.discard(str(message.get("tool_call_id")))
        before = role
    return turns


def _form(block: Sequence[Turn], quote: bool, long_turn: int | None) -> Form:
    parts = []
    for turn in block:
        limit = _LONGEST_MESSAGE if long_turn is None else _message_limit(turn, long_turn)
        parts += [(message, limit, place) for place, message in turn]
    if quote:
        return "\n".join(_quoted(*part) for part in parts)
    return tuple(_spoken(*part) for part in parts)


def _message_limit(turn: Turn, tokens: int) -> int:
    """The bytes that each message may have, for the turn to come near `tokens`."""
    texts = [message["content"] for _, message in turn]
    texts += [json.dumps(message["tool_calls"]) for _, message in turn if "tool_calls" in message]
    texts = [text[:_LONGEST_MESSAGE] for text in texts]
    sizes = sorted(len(text.encode(errors="replace")) for text in texts)
    if sum(sizes) <= tokens or (count := sum(map(count_tokens, texts))) <= tokens:
        return _LONGEST_MESSAGE
    room = sum(sizes) * tokens // count
    while len(sizes) > 1 and sizes[0] * len(sizes) <= room:  # Short messages stay whole.
        room -= sizes.pop(0)
    return max(room // len(sizes), _SHORTEST_CUT)


def _spoken(message: Message, limit: int, place: str) -> Message:
    content, rest = message["content"], 0
    if len(content.encode(errors="replace")) > limit:
        content, rest = cut(content, limit)
    content = _MARKER_OPENING.sub(lambda found: escape(found[0]), content)
    if rest:
        content += f" {Omission(rest, 'characters', place if place[0] == '/' else '')}"
    tools = {name: message[name] for name in TOOL_FIELDS if name in message}
    tools = _rewritten(tools, partial(_cut_arguments, limit), ["arguments"])
    return {"role": message["role"], "content": content, **tools}


def _cut_arguments(limit: int, arguments: str) -> str:
    """A long call's arguments as their start and a marker, in the JSON object that APIs demand."""
    head, rest = cut(arguments, limit)
    return json.dumps({"start": f"{head} {Omission(rest, 'characters')}"}) if rest else arguments


def _quoted(message: Message, limit: int, place: str) -> str:
    calls = message.get("tool_calls") or message.get("function_call")
    text = message["content"] + (f"\ncalls {json.dumps(calls)}" if calls else "")
    speaker, name = cell(message["role"]), message.get("name")
    if isinstance(name, str) and name != message["role"]:
        speaker += f" {cell(name)}"
    return f"{speaker}:\n{fence(text, limit, place if place[0] == '/' else '')}"
