"""The strategist's fixed text: its instructions, and the contract derived from `Plan`."""

from functools import cache

from tradebrief.prompts.instructions import read_instructions
from tradebrief.prompts.schema import reply_contract
from tradebrief.rules.identifiers import TERMINAL_NAMES
from tradebrief.strategist.plan import STOP_ANCHORS, TARGET_ANCHORS, Plan


@cache
def instructions() -> str:
    # Only the anchors that suit either side: the one-sided ones are in the reference library.
    return read_instructions("tradebrief.strategist", "instructions.md").format(
        stop_anchors=" ".join(STOP_ANCHORS),
        target_anchors=" ".join(TARGET_ANCHORS),
        terminals=" ".join(TERMINAL_NAMES),
    )


@cache
def fixed_text() -> str:
    """The prefix that every strategist prompt starts with."""
    return instructions() + reply_contract(Plan)
