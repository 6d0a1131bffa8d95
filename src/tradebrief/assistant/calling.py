"""Asking a model the operator's question."""

from typing import Any, Unpack

from typing_extensions import TypeVar

from tradebrief.assistant.building import AssistantJob, Options, build, with_files_read
from tradebrief.assistant.comparison import Comparison
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.profiles import BudgetLike
from tradebrief.runner import calling

T = TypeVar("T", default=str)


class CallOptions(Options, calling.CheckOptions, total=False):
    """The keywords of `build`, and those of a call."""

    baseline: bool


def call(
    state: object,
    question: str,
    model: Model | str,
    *,
    reply: type[T] | Reply[Any] | None = None,
    **options: Unpack[CallOptions],
) -> Result[T]:
    """Build the prompt, ask `model` and return its answer, or raise a `ModelError`."""
    return calling.call(AssistantJob, model, {**options, "reply": reply}, state, question)


async def acall(
    state: object,
    question: str,
    model: Model | str,
    *,
    reply: type[T] | Reply[Any] | None = None,
    **options: Unpack[CallOptions],
) -> Result[T]:
    """`call`, for an event loop."""
    return await calling.acall(AssistantJob, model, {**options, "reply": reply}, state, question)


def compare(
    state: object,
    question: str,
    model: Model | str | None = None,
    *,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> Comparison:
    """The prompt and its baseline, and `model`'s answer to each. It prints side by side."""
    read, sides = with_files_read(options), (False, True)
    if model is None:
        full, control = (build(state, question, baseline=b, budget=budget, **read) for b in sides)
        return Comparison(full, control)
    one, other = (call(state, question, model, baseline=b, budget=budget, **read) for b in sides)
    return Comparison(one.prompt, other.prompt, (one.value, other.value))
