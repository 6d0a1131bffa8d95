"""The call loop, plain and async."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Unpack, overload

from tradebrief.llm.clients import Connection, aconnect, connect, require_client
from tradebrief.llm.dialogue import Dialogue, Limits
from tradebrief.llm.errors import ModelError
from tradebrief.llm.extract import M
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Expected, Reply, as_reply
from tradebrief.llm.requests import Build, as_build
from tradebrief.llm.results import Result
from tradebrief.llm.tools import Tool
from tradebrief.profiles import BudgetLike
from tradebrief.prompts.prompt import Prompt
from tradebrief.telemetry import ModelCall, model_span


class Options(Limits, total=False):
    """The further keywords of `call`."""

    budget: BudgetLike
    """What every round stays within. A finished prompt brings its own."""
    tools: Sequence[Tool]


@overload
def call(
    prompt: Prompt | Build, model: Model | str, reply: None = None, **options: Unpack[Options]
) -> Result[str]: ...
@overload
def call(
    prompt: Prompt | Build,
    model: Model | str,
    reply: Reply[M] | type[M],
    **options: Unpack[Options],
) -> Result[M]: ...
def call(
    prompt: Prompt | Build, model: Model | str, reply: Expected = None, **options: Unpack[Options]
) -> Result[Any]:
    """Ask `model` and return its valid reply, as plain text if there is no `reply` to check.

    Give a function from a budget to a prompt, so that the prompt can shrink for a small window,
    tool results or a repair. Whatever else the model does raises a `ModelError`.
    """
    dialogue = _dialogue(prompt, model, reply, options, asynchronous=False)
    for each in dialogue.models:
        with connect(each) as connection:
            dialogue.start(each, connection.count)
            while True:
                try:
                    keywords = dialogue.request()
                    with _span(dialogue) as span:
                        if result := dialogue.take(connection.send(keywords), span):
                            return result
                except ModelError as failure:
                    if not dialogue.goes_on(failure):
                        break
    raise AssertionError("the last model's failure is raised")


@overload
async def acall(
    prompt: Prompt | Build, model: Model | str, reply: None = None, **options: Unpack[Options]
) -> Result[str]: ...
@overload
async def acall(
    prompt: Prompt | Build,
    model: Model | str,
    reply: Reply[M] | type[M],
    **options: Unpack[Options],
) -> Result[M]: ...
async def acall(
    prompt: Prompt | Build, model: Model | str, reply: Expected = None, **options: Unpack[Options]
) -> Result[Any]:
    """`call` on the SDK's async client. Building and tools run in a thread, off the event loop."""
    dialogue = await asyncio.to_thread(_dialogue, prompt, model, reply, options, asynchronous=True)
    for each in dialogue.models:
        async with aconnect(each) as connection:
            dialogue.start(each, partial(_count_on, asyncio.get_running_loop(), connection))
            while True:
                try:
                    keywords = await asyncio.to_thread(dialogue.request)
                    with _span(dialogue) as span:
                        if result := dialogue.take(await connection.asend(keywords), span):
                            return result
                except ModelError as failure:
                    if not dialogue.goes_on(failure):
                        break
    raise AssertionError("the last model's failure is raised")


def _dialogue(
    prompt: Prompt | Build,
    model: Model | str,
    reply: Expected,
    options: Options,
    *,
    asynchronous: bool,
) -> Dialogue:
    limits: Any = dict(options)
    build, budget = as_build(prompt, limits.pop("budget", None))
    tools = limits.pop("tools", ())
    dialogue = Dialogue(build, budget, Model.of(model), as_reply(reply), tools, limits)
    for each in dialogue.models:
        require_client(each, asynchronous=asynchronous)
    return dialogue


def _span(dialogue: Dialogue) -> AbstractContextManager[ModelCall]:
    model = dialogue.requests.model
    return model_span(
        model.provider, model.name, role=dialogue.role, label=dialogue.label, server=model.server
    )


def _count_on(
    loop: asyncio.AbstractEventLoop, connection: Connection, keywords: dict[str, Any]
) -> int:
    return asyncio.run_coroutine_threadsafe(connection.acount(keywords), loop).result()
