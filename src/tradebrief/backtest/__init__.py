"""Backtests: states from candles, and the replay of states into run records."""

from tradebrief.backtest.layout import Layout
from tradebrief.backtest.states import build_states

__all__ = ["Layout", "build_states"]
