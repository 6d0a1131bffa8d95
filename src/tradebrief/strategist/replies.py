"""What the strategist expects back."""

import re

from tradebrief.llm.findings import Checked
from tradebrief.llm.reply import Reply
from tradebrief.strategist.check import check_plan
from tradebrief.strategist.plan import Plan
from tradebrief.telemetry import Outcome

_TRIGGER = re.compile(r"/triggers/\d+")


def plan_reply(state: object, symbol: str | None) -> Reply[Plan]:
    """A plan, held to the state's limits and to the symbols that the prompt decides on."""
    return Reply(Plan, lambda text: check_plan(text, state, symbol=symbol), _outcome)


def _outcome(checked: Checked[Plan]) -> Outcome:
    rejected = {found[0] for fault in checked.errors if (found := _TRIGGER.match(fault.path))}
    template = checked.value.template_id if checked.value else None
    return Outcome(checked.status, template, len(rejected))
