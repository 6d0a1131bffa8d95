"""What the roles' `call` functions share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic

from tradebrief.llm.calling import Options, acall, call
from tradebrief.llm.dialogue import DEFAULTS, Limits
from tradebrief.llm.extract import M
from tradebrief.llm.model import Model
from tradebrief.llm.reply import Reply
from tradebrief.llm.requests import Build
from tradebrief.llm.results import Result
from tradebrief.llm.tools import Choice
from tradebrief.profiles import BudgetLike


class RoleOptions(Limits, total=False):
    """What a role's `call` takes beside the keywords of its `build`."""

    budget: BudgetLike
    tools: Choice


@dataclass(frozen=True)
class Task(Generic[M]):
    """A call that lacks only its model."""

    build: Build
    reply: Reply[M]
    options: Options

    def run(self, model: Model | str) -> Result[M]:
        return call(self.build, model, self.reply, **self.options)

    async def arun(self, model: Model | str) -> Result[M]:
        return await acall(self.build, model, self.reply, **self.options)


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """A role's options as those for its `build`, less the budget, and the call's limits."""
    limits = {name: value for name, value in options.items() if name in DEFAULTS}
    ours = (*limits, "budget", "tools")
    return {name: value for name, value in options.items() if name not in ours}, limits
