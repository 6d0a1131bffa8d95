"""Rule expressions: parsed into a tree and evaluated from it, never run as code."""

from tradebrief.rules.identifiers import is_known, resolve, timeframe_minutes
from tradebrief.rules.rule import Rule, parse
from tradebrief.rules.syntax import RuleError

__all__ = ["Rule", "RuleError", "is_known", "parse", "resolve", "timeframe_minutes"]
