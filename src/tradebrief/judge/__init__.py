"""The judge of an account or of one symbol, and beside it the portfolio `monitor`."""

from typing import TYPE_CHECKING

from tradebrief.data.lazy import lazy_exports
from tradebrief.judge import monitor
from tradebrief.judge.building import ROLE, build
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.judge.contract import AccountJudgePromptInput, InstrumentJudgePromptInput
from tradebrief.judge.projection import read
from tradebrief.judge.verdict import Verdict

if TYPE_CHECKING:
    from tradebrief.judge.calling import acall, call
else:
    __getattr__ = lazy_exports(__name__, {"tradebrief.judge.calling": "acall call"})

__all__ = [
    "ROLE",
    "AccountJudgePromptInput",
    "InstrumentJudgePromptInput",
    "Verdict",
    "acall",
    "build",
    "call",
    "check_verdict",
    "monitor",
    "read",
]
