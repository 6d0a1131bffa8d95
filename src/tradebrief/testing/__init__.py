"""Test your own sections and budgets."""

from tradebrief.testing.synthetic import synthetic_judge_state, synthetic_state

__all__ = ["synthetic_judge_state", "synthetic_state"]
