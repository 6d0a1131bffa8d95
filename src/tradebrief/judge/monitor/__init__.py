"""The portfolio monitor: aggregates in, a recommendation on the shared limits out."""

from typing import TYPE_CHECKING

from tradebrief.data.lazy import lazy_exports
from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.monitor.building import ROLE, build
from tradebrief.judge.monitor.contract import PortfolioMonitorPromptInput
from tradebrief.judge.monitor.projection import read
from tradebrief.judge.recommendation import Recommendation

if TYPE_CHECKING:
    from tradebrief.judge.monitor.calling import acall, call
else:
    __getattr__ = lazy_exports(__name__, {"tradebrief.judge.monitor.calling": "acall call"})

__all__ = [
    "ROLE",
    "PortfolioMonitorPromptInput",
    "Recommendation",
    "acall",
    "build",
    "call",
    "check_recommendation",
    "read",
]
