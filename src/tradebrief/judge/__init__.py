"""The judge of an account or of one symbol, and beside it the portfolio `monitor`."""

from tradebrief.judge import monitor
from tradebrief.judge.building import ROLE, build
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.judge.contract import AccountJudgePromptInput, InstrumentJudgePromptInput
from tradebrief.judge.monitor import PortfolioMonitorPromptInput
from tradebrief.judge.reading import read
from tradebrief.judge.verdict import Verdict

__all__ = [
    "ROLE",
    "AccountJudgePromptInput",
    "InstrumentJudgePromptInput",
    "PortfolioMonitorPromptInput",
    "Verdict",
    "build",
    "check_verdict",
    "monitor",
    "read",
]
