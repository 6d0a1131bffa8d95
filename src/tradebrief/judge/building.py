"""Building judge prompts."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from tradebrief.data.errors import InputError
from tradebrief.desk.symbols import Symbols
from tradebrief.judge import results, standing
from tradebrief.judge.contract import Contract, InstrumentJudgePromptInput
from tradebrief.judge.instructions import contract, instructions
from tradebrief.judge.reading import read
from tradebrief.profiles import BudgetLike, budget_for
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.instructions import fixed_section
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.schema import SchemaName
from tradebrief.telemetry import observe

ROLE: Role[Contract] = Role(
    "judge",
    {
        "instructions": lambda _: fixed_section("instructions", instructions("judge")),
        "schema": lambda _: fixed_section("schema", contract("judge")),
        "decision": standing.decision,
        "day": results.day,
        "metrics": results.metrics,
        "risk_limits": standing.risk_limits,
        "risk_state": results.risk_state,
        "positions": standing.positions,
        "fills": results.fills,
        "trigger_attempts": results.attempts,
        "triggers": results.triggers,
        "markets": standing.markets,
        "structure": standing.structure,
        "other_context": standing.other_context,
        "elsewhere": results.elsewhere,
    },
)


def build(
    state: object,
    *,
    symbol: str | None = None,
    budget: BudgetLike = None,
    at: datetime | str | None = None,
    schema: SchemaName = "schema_core",
    role: Role[Contract] = ROLE,
    flags: Mapping[str, bool] | None = None,
) -> Prompt:
    """The judge's prompt for the whole account, or for one `symbol`.

    `state` is a dict, a pydantic model or a typed contract. `at` sets the decision time, in place
    of that of the newest fill or structure.
    """
    if schema != "schema_core":
        role = role.replace("schema", contract("judge", schema))

    def make() -> Prompt:
        review = contract_for(state, symbol, at)
        prompt = fit(role.sections(review, flags), budget_for("judge", budget))
        alone = isinstance(review, InstrumentJudgePromptInput)
        symbols = [one.symbol for one in review.symbols]
        meta = {
            "role": "judge",
            "mode": "symbol" if alone else "account",
            "symbol": symbols[0] if alone else None,
            "symbols": symbols,
            "decision_time": review.decision_time and review.decision_time.isoformat(),
        }
        return replace(prompt, meta=meta)

    return observe("judge", make)


def contract_for(state: object, symbol: str | None, at: datetime | str | None) -> Contract:
    """The contract of a raw state, or a given contract if it agrees with the arguments."""
    if not isinstance(state, Contract):
        return read(state, symbol=symbol, at=at)
    if at is not None or (symbol and not isinstance(state, InstrumentJudgePromptInput)):
        raise InputError("state", "a contract is already read; set symbol and at in read()")
    if symbol:
        Symbols(one.symbol for one in state.symbols).require(symbol)
    return state
