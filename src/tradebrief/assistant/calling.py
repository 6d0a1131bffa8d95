"""Asking a model the operator's question."""

from typing import Unpack

from tradebrief import llm
from tradebrief.assistant.building import Options, build, with_files_read
from tradebrief.llm.requests import Build
from tradebrief.profiles import BudgetLike, budget_for


def call(
    state: object,
    question: str,
    model: llm.Model | str,
    *,
    baseline: bool = False,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> llm.Result[str]:
    """Build the prompt, ask `model` and return its answer, or raise a `ModelError`."""
    builder = _builder(state, question, baseline, options)
    return llm.call(builder, model, budget=budget_for("assistant", budget))


async def acall(
    state: object,
    question: str,
    model: llm.Model | str,
    *,
    baseline: bool = False,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> llm.Result[str]:
    """`call`, for an event loop."""
    builder = _builder(state, question, baseline, options)
    return await llm.acall(builder, model, budget=budget_for("assistant", budget))


def _builder(state: object, question: str, baseline: bool, options: Options) -> Build:
    read = with_files_read(options)
    return lambda budget: build(state, question, baseline=baseline, budget=budget, **read)
