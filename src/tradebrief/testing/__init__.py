"""Test your own sections and budgets.

The assertions and the synthetic states need nothing more. The Hypothesis strategies `budgets`,
`sections`, `desks`, `states`, `judge_states` and `hostile_text` need the `testing` extra.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tradebrief.data.errors import import_extra
from tradebrief.testing.accounts import synthetic_desk
from tradebrief.testing.assertions import assert_guarantee, assert_sound, reordered
from tradebrief.testing.synthetic import synthetic_judge_state, synthetic_state

if TYPE_CHECKING:
    from tradebrief.testing.strategies import (
        budgets,
        desks,
        hostile_text,
        judge_states,
        sections,
        states,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_extra("hypothesis", "testing")
        return getattr(import_module(f"{__name__}.strategies"), name)


__all__ = [
    "assert_guarantee",
    "assert_sound",
    "budgets",
    "desks",
    "hostile_text",
    "judge_states",
    "reordered",
    "sections",
    "states",
    "synthetic_desk",
    "synthetic_judge_state",
    "synthetic_state",
]
