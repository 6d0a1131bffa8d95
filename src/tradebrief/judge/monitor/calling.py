"""Asking a model for a recommendation on the portfolio."""

from typing import Unpack

from pydantic import BaseModel
from typing_extensions import TypeVar

from tradebrief.judge.monitor.building import MonitorJob, Options
from tradebrief.judge.recommendation import Recommendation
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.runner import calling

M = TypeVar("M", bound=BaseModel, default=Recommendation)


class CallOptions(Options, calling.CallOptions, total=False):
    """The keywords of `build`, and those of a call."""


def call(
    state: object,
    model: Model | str,
    *,
    reply: type[M] | Reply[M] | None = None,
    **options: Unpack[CallOptions],
) -> Result[M]:
    """Build the prompt, ask `model` and return its valid recommendation, or raise `ModelError`."""
    return calling.call(MonitorJob, model, {**options, "reply": reply}, state)


async def acall(
    state: object,
    model: Model | str,
    *,
    reply: type[M] | Reply[M] | None = None,
    **options: Unpack[CallOptions],
) -> Result[M]:
    """`call`, for an event loop."""
    return await calling.acall(MonitorJob, model, {**options, "reply": reply}, state)
