"""Asking a model for a plan."""

import re
from functools import partial
from typing import Unpack

from tradebrief.llm.findings import Checked
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.results import Result
from tradebrief.llm.tasks import RoleOptions, Task, split
from tradebrief.llm.tools import read_only_tools
from tradebrief.profiles import budget_for
from tradebrief.shaping.state import State
from tradebrief.shaping.views import PORTFOLIO_KEYS, View
from tradebrief.strategist.building import Options, build
from tradebrief.strategist.check import check_plan
from tradebrief.strategist.contract import (
    Contract,
    FocusStrategistPromptInput,
    Mode,
    MultiSymbolStrategistPromptInput,
)
from tradebrief.strategist.modes import contract_for
from tradebrief.strategist.plan import Plan
from tradebrief.telemetry import Outcome

_TRIGGER = re.compile(r"/triggers/\d+")


class CallOptions(Options, RoleOptions, total=False):
    """The keywords of `build`, and those of a call."""

    symbol: str | None
    mode: Mode | None


def call(state: object, model: Model | str, **options: Unpack[CallOptions]) -> Result[Plan]:
    """Build the prompt, ask `model` and return its valid plan, or raise a `ModelError`.

    The plan is held to the state's limits and to the symbols that the prompt decides on.
    """
    return _task(state, options).run(model)


async def acall(state: object, model: Model | str, **options: Unpack[CallOptions]) -> Result[Plan]:
    """`call`, for an event loop."""
    return await _task(state, options).arun(model)


def _task(state: object, options: CallOptions) -> Task[Plan]:
    keywords, limits = split(options)
    raw = None if isinstance(state, Contract) else State(state, options.get("at"))
    contract, _ = contract_for(
        raw or state, options.get("symbol"), options.get("mode"), None, options.get("escalate", ())
    )
    brief = contract.focus if isinstance(contract, FocusStrategistPromptInput) else contract
    symbol, seen = None, None
    if not isinstance(brief, MultiSymbolStrategistPromptInput):
        symbol = brief.instrument.symbol
        seen = [symbol, *(one.symbol for one in brief.escalated)]

    def view(raw: State) -> object:
        if seen and brief is contract:  # symbol_local sees nothing of the portfolio.
            local = {key: value for key, value in raw.root.items() if key != "portfolio"}
            return View(raw.decision_time, seen, raw.assets).of(local)
        return View(raw.decision_time, seen, raw.assets, PORTFOLIO_KEYS).of(raw.root)

    tools = read_only_tools(
        options.get("tools", False),
        state=raw and partial(view, raw),
        store=options.get("store"),
        files=options.get("files"),
        at=brief.decision_time,
        role="strategist",
    )
    return Task(
        lambda budget: build(state, budget=budget, **keywords),
        Reply(Plan, lambda text: check_plan(text, raw or contract, symbol=symbol), _outcome),
        limits | {"budget": budget_for("strategist", options.get("budget")), "tools": tools},
    )


def _outcome(checked: Checked[Plan]) -> Outcome:
    rejected = {found[0] for fault in checked.errors if (found := _TRIGGER.match(fault.path))}
    template = checked.value.template_id if checked.value else None
    return Outcome(checked.status, template, len(rejected))
