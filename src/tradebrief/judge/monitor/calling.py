"""Asking a model for a recommendation on the portfolio."""

from collections.abc import Sequence
from typing import Unpack

from tradebrief.judge.calling import SharedOptions
from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.monitor.building import build, contract_for
from tradebrief.judge.monitor.contract import PortfolioMonitorPromptInput
from tradebrief.judge.recommendation import Recommendation
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.llm.tasks import Task, split
from tradebrief.llm.tools import read_only_tools
from tradebrief.profiles import budget_for
from tradebrief.prompts.role import Role
from tradebrief.shaping.state import State
from tradebrief.shaping.views import PORTFOLIO_KEYS, View


class CallOptions(SharedOptions, total=False):
    """The keywords of `build`, and those of a call."""

    escalate: Sequence[str]
    role: Role[PortfolioMonitorPromptInput]


def call(
    state: object, model: Model | str, **options: Unpack[CallOptions]
) -> Result[Recommendation]:
    """Build the prompt, ask `model` and return its valid recommendation, or raise `ModelError`."""
    return _task(state, options).run(model)


async def acall(
    state: object, model: Model | str, **options: Unpack[CallOptions]
) -> Result[Recommendation]:
    """`call`, for an event loop."""
    return await _task(state, options).arun(model)


def _task(state: object, options: CallOptions) -> Task[Recommendation]:
    keywords, limits = split(options)
    given = contract_for(state, keywords.pop("at", None), keywords.pop("escalate", ()))

    def view() -> object:
        seen = [one.symbol for one in given.escalated]
        return View(given.decision_time, seen, State(state).assets, PORTFOLIO_KEYS).of(state)

    tools = read_only_tools(
        options.get("tools", False),
        state=None if given is state else view,
        at=given.decision_time,
        role="monitor",
    )
    return Task(
        lambda budget: build(given, budget=budget, **keywords),
        Reply(Recommendation, lambda text: check_recommendation(text, state)),
        limits | {"budget": budget_for("monitor", options.get("budget")), "tools": tools},
    )
