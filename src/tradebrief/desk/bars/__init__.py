"""Bars: reading them, and the indicators, labels and structure that closed bars give."""

from tradebrief.desk.bars.deriving import Derived, derive
from tradebrief.desk.bars.rows import read_bars

__all__ = ["Derived", "derive", "read_bars"]
