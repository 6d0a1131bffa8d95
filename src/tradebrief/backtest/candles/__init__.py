"""Candles from files, and a market that steps through them. It needs the `candles` extra."""

from tradebrief.desk.bars.deriving import require_extra

require_extra()
