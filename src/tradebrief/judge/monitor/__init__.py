"""The portfolio monitor: aggregates in, a recommendation on the shared limits out."""

from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.monitor.aggregates import read
from tradebrief.judge.monitor.building import ROLE, build
from tradebrief.judge.monitor.contract import PortfolioMonitorPromptInput
from tradebrief.judge.recommendation import Recommendation

__all__ = [
    "ROLE",
    "PortfolioMonitorPromptInput",
    "Recommendation",
    "build",
    "check_recommendation",
    "read",
]
