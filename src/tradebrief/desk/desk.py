"""The desk: one typed, frozen picture of a trader's situation at one moment."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import Field

from tradebrief.desk.account import Account, Fill, Order, Position
from tradebrief.desk.advice import Adjustment, Feedback, Screening
from tradebrief.desk.history import Memory, Report, Review
from tradebrief.desk.lazy import Lazy
from tradebrief.desk.limits import Envelope
from tradebrief.desk.mandate import Mandate
from tradebrief.desk.market import Market
from tradebrief.desk.source import FORMAT, Source
from tradebrief.desk.triggers import Trigger


class Desk(Lazy):
    """What every role, check and tool reads. It needs `time`, `account.equity` and a market.

    Each part may be given as a dict or as its class. What is not given is unknown, never zero.
    A desk keeps all that it was given: records from after `time` are cut when it is read.
    """

    desk: int = FORMAT
    """The version of the format."""
    time: datetime | None
    """The decision time."""
    account: Account
    rates: dict[str, float] = Field(default_factory=dict)
    """For each other currency, what one unit is worth in the account's."""
    markets: tuple[Market, ...]
    positions: tuple[Position, ...] | None = None
    """None where they were not given, and empty where nothing is held."""
    orders: tuple[Order, ...] = ()
    fills: tuple[Fill, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    """The plan in force."""
    limits: Envelope = Field(default_factory=Envelope)
    mandate: Mandate | None = None
    engine: str = "standard"
    """What will run the plan."""
    portfolio_mode: str | None = None
    review: Review | None = None
    advice: tuple[Feedback, ...] = ()
    """The judge's last verdict."""
    adjustments: tuple[Adjustment, ...] = ()
    screening: Screening | None = None
    guidance: Any = None
    """The operator's notes: text, or texts by name."""
    report: Report | None = None
    memory: Memory | None = None
    allocations: dict[str, Any] = Field(default_factory=dict)
    cohorts: dict[str, Any] = Field(default_factory=dict)
    returns: dict[str, Any] = Field(default_factory=dict)
    context: Any = None
    """Anything else, in any shape."""
    warnings: tuple[str, ...] = ()
    """What an adapter could not read for sure. They join every prompt's warnings."""

    if TYPE_CHECKING:
        reader: Source

    @classmethod
    def _reader_of(cls, fields: Mapping[str, Any]) -> Source:
        source = Source(fields)
        source.check()
        return source

    def flat(self) -> dict[str, Any]:
        fields = {"desk": FORMAT, "time": self.time, **super().flat(), "markets": self.markets}
        # A desk must have a time and an equity, so an unknown one is written as null.
        fields["account"] = {"equity": None, **self.account.flat()}
        if len(self.advice) == 1:
            fields["advice"] = self.advice[0]
        return {name: part for name, part in fields.items() if name != "limits" or part.limits}
