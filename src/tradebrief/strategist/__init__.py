"""The strategist: state in, a plan of triggers out."""

from tradebrief.strategist.brief import Brief
from tradebrief.strategist.building import build, build_each
from tradebrief.strategist.check import check_plan
from tradebrief.strategist.contract import (
    FocusStrategistPromptInput,
    InstrumentStrategistPromptInput,
    MultiSymbolStrategistPromptInput,
)
from tradebrief.strategist.modes import read
from tradebrief.strategist.plan import Plan
from tradebrief.strategist.role import ROLE

__all__ = [
    "ROLE",
    "Brief",
    "FocusStrategistPromptInput",
    "InstrumentStrategistPromptInput",
    "MultiSymbolStrategistPromptInput",
    "Plan",
    "build",
    "build_each",
    "check_plan",
    "read",
]
