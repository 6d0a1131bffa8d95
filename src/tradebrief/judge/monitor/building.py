"""Building the portfolio monitor's prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from tradebrief.data.errors import InputError
from tradebrief.judge.instructions import contract, instructions
from tradebrief.judge.monitor import sections
from tradebrief.judge.monitor.aggregates import read
from tradebrief.judge.monitor.contract import PortfolioMonitorPromptInput
from tradebrief.profiles import BudgetLike, budget_for
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.instructions import fixed_section
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.schema import SchemaName
from tradebrief.telemetry import observe

ROLE: Role[PortfolioMonitorPromptInput] = Role(
    "monitor",
    {
        "instructions": lambda _: fixed_section("instructions", instructions("monitor")),
        "schema": lambda _: fixed_section("schema", contract("monitor")),
        "decision": sections.decision,
        "risk_limits": sections.risk_limits,
        "limit_use": sections.limit_use,
        "aggregates": sections.aggregates,
        "cohorts": sections.cohorts,
        "correlations": sections.correlations,
        "positions": sections.positions,
        "escalated": sections.escalated,
        "elsewhere": sections.elsewhere,
    },
)


def build(
    state: object,
    *,
    budget: BudgetLike = None,
    at: datetime | str | None = None,
    escalate: Sequence[str] = (),
    schema: SchemaName = "schema_core",
    role: Role[PortfolioMonitorPromptInput] = ROLE,
    flags: Mapping[str, bool] | None = None,
) -> Prompt:
    """The monitor's prompt, from a strategist state or a typed contract.

    It holds aggregates only, unless `escalate` names symbols whose indicators it may see.
    """
    if schema != "schema_core":
        role = role.replace("schema", contract("monitor", schema))

    def make() -> Prompt:
        given = contract_for(state, at, escalate)
        prompt = fit(role.sections(given, flags), budget_for("monitor", budget))
        meta = {
            "role": "monitor",
            "mode": "portfolio",
            "symbol": None,
            "symbols": [position.symbol for position in given.positions],
            "decision_time": given.decision_time and given.decision_time.isoformat(),
        }
        return replace(prompt, meta=meta)

    return observe("monitor", make)


def contract_for(
    state: object, at: datetime | str | None, escalate: Sequence[str]
) -> PortfolioMonitorPromptInput:
    """The contract of a raw state, or a given contract if the arguments ask nothing more of it."""
    if not isinstance(state, PortfolioMonitorPromptInput):
        return read(state, at=at, escalate=escalate)
    if at is not None or escalate:
        raise InputError("state", "a contract is already read; set at and escalate in read()")
    return state
