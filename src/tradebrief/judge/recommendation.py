"""The portfolio monitor's reply: changes that it advises. Carrying them out is the host's job."""

from typing import Literal

from pydantic import Field

from tradebrief.judge.verdict import RiskMode
from tradebrief.llm.reply_model import ReplyModel

# The fields that each kind of action fills. It leaves the others null.
ACTION_FIELDS = {
    "set_mode": ("mode",),
    "tighten_cohort_cap": ("cohort", "cap_pct"),
    "reduce_new_positions": ("reduce_by_pct",),
    "flatten_only": (),
}


class Action(ReplyModel):
    """One change to the portfolio's limits."""

    kind: Literal["set_mode", "tighten_cohort_cap", "reduce_new_positions", "flatten_only"] = Field(
        description="What to do. flatten_only allows exits and no entries."
    )
    mode: RiskMode | None = Field(None, description="The new mode, for set_mode.")
    cohort: str | None = Field(None, description="A cohort of the prompt, for tighten_cohort_cap.")
    cap_pct: float | None = Field(
        None, ge=0, description="Its new cap on gross exposure, in percent of equity."
    )
    reduce_by_pct: float | None = Field(
        None,
        gt=0,
        le=100,
        description="How much smaller new positions get, for reduce_new_positions.",
    )
    evidence: tuple[str, ...] = Field(description="JSON Pointers or metric names from the prompt.")


class Recommendation(ReplyModel):
    """A monitor's recommendation."""

    actions: tuple[Action, ...] = Field(description="The changes advised. Empty means no change.")
    rationale: str = Field(description="Why, in a sentence or two.")
