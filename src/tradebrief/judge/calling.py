"""Asking a model for a verdict."""

from typing import Unpack

from pydantic import BaseModel
from typing_extensions import TypeVar

from tradebrief.judge.building import JudgeJob, Options
from tradebrief.judge.verdict import Verdict
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.runner import calling

M = TypeVar("M", bound=BaseModel, default=Verdict)


class CallOptions(Options, calling.CallOptions, total=False):
    """The keywords of `build`, and those of a call."""


def call(
    state: object,
    model: Model | str,
    *,
    reply: type[M] | Reply[M] | None = None,
    **options: Unpack[CallOptions],
) -> Result[M]:
    """Build the prompt, ask `model` and return its valid verdict, or raise a `ModelError`."""
    return calling.call(JudgeJob, model, {**options, "reply": reply}, state)


async def acall(
    state: object,
    model: Model | str,
    *,
    reply: type[M] | Reply[M] | None = None,
    **options: Unpack[CallOptions],
) -> Result[M]:
    """`call`, for an event loop."""
    return await calling.acall(JudgeJob, model, {**options, "reply": reply}, state)
