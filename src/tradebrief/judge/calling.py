"""Asking a model for a verdict."""

from collections.abc import Mapping
from datetime import datetime
from typing import Unpack

from tradebrief.judge.building import build, contract_for
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.judge.contract import Contract, InstrumentJudgePromptInput
from tradebrief.judge.reading import read
from tradebrief.judge.verdict import Verdict
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.llm.tasks import RoleOptions, Task, split
from tradebrief.llm.tools import read_only_tools
from tradebrief.profiles import budget_for
from tradebrief.prompts.role import Role
from tradebrief.prompts.schema import SchemaName
from tradebrief.shaping.views import View


class SharedOptions(RoleOptions, total=False):
    """What the judge and the monitor both take."""

    at: datetime | str | None
    schema: SchemaName
    flags: Mapping[str, bool] | None


class CallOptions(SharedOptions, total=False):
    """The keywords of `build`, and those of a call."""

    symbol: str | None
    role: Role[Contract]


def call(state: object, model: Model | str, **options: Unpack[CallOptions]) -> Result[Verdict]:
    """Build the prompt, ask `model` and return its valid verdict, or raise a `ModelError`."""
    return _task(state, options).run(model)


async def acall(
    state: object, model: Model | str, **options: Unpack[CallOptions]
) -> Result[Verdict]:
    """`call`, for an event loop."""
    return await _task(state, options).arun(model)


def _task(state: object, options: CallOptions) -> Task[Verdict]:
    keywords, limits = split(options)
    at = keywords.pop("at", None)
    review = contract_for(state, keywords.pop("symbol", None), at)

    def view() -> object:
        if not isinstance(review, InstrumentJudgePromptInput):
            return View(review.decision_time).of(state)
        every = [one.symbol for one in read(state, at=at).symbols]
        return View(review.decision_time, [review.symbols[0].symbol], every).of(state)

    tools = read_only_tools(
        options.get("tools", False),
        state=None if review is state else view,
        at=review.decision_time,
        role="judge",
    )
    return Task(
        lambda budget: build(review, budget=budget, **keywords),
        Reply(Verdict, lambda text: check_verdict(text, review)),
        limits | {"budget": budget_for("judge", options.get("budget")), "tools": tools},
    )
