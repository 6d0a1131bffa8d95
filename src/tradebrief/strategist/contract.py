"""What each strategist prompt is built from. The types decide what a prompt can see."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from tradebrief.data.reading import Model, New, Pointer
from tradebrief.data.sieve import Sieve
from tradebrief.desk.account import Allocation, Fill, Order
from tradebrief.desk.advice import Advice, Note, Screening
from tradebrief.desk.headroom import LimitUse
from tradebrief.desk.holdings import Book
from tradebrief.desk.instrument import Instrument, Peer
from tradebrief.desk.share import Share
from tradebrief.prompts.markers import Omission

Mode = Literal[
    "symbol_local_preferred", "symbol_local", "multi_symbol_compact", "multi_symbol_full"
]

MOST_FILLS = 12
"""The most fills that a prompt shows."""
PEER_SIZES = "peer size adjustments"
"""The kind of omission that counts the judge's word on the size of other symbols."""


class Digest(Model):
    """The notes of a larger report that bear on this decision, and what they leave out."""

    notes: tuple[Note, ...] = ()
    withheld: tuple[Omission, ...] = ()
    pointer: Pointer = ""


class Briefing(Share):
    """What every strategist contract has. In a symbol's contract it is that symbol's share."""

    engine: New[str] = None
    """What will run the plan, unless that is the host."""
    positions_given: New[bool] = None
    """False where the state does not say what is held, so that no position does not mean flat."""
    limit_use: New[tuple[LimitUse, ...]] = None
    """Of the limits that positions alone do not measure: today's trades, and cohorts' caps."""
    advice: Advice = Field(default_factory=Advice)
    sizing: tuple[Note, ...] = ()
    """The judge's word on size, by symbol."""
    screening: Screening | None = None
    guidance: tuple[Note, ...] = ()
    fills: tuple[Fill, ...] = ()
    report: Digest = Field(default_factory=Digest)
    memory: Digest = Field(default_factory=Digest)


class InstrumentStrategistPromptInput(Briefing):
    """One symbol. From the portfolio it has only the envelope, the mode and its own allocation."""

    instrument: Instrument
    allocation: Allocation | None = None
    escalated: tuple[Instrument, ...] = ()
    """The one way to show another symbol's snapshots: by naming it here."""


class FocusStrategistPromptInput(Model):
    """A symbol's contract, with a summary of each peer and the account's positions."""

    focus: InstrumentStrategistPromptInput
    peers: tuple[Peer, ...] = ()
    account: Book
    orders: New[tuple[Order, ...]] = None
    """Resting orders on symbols that no instrument here shows."""
    other: tuple[Note, ...] = ()
    """Context that we do not know."""

    def under(self, mandate: object) -> Self:
        return self.model_copy(update={"focus": self.focus.under(mandate)})

    def sealed(self, sieve: Sieve) -> Self:
        clean: Self = sieve.model(self)
        return clean.model_copy(update={"focus": clean.focus.sealed(sieve)})

    @property
    def decision_time(self) -> datetime | None:
        return self.focus.decision_time


class MultiSymbolStrategistPromptInput(Briefing):
    """Every symbol, held ones first."""

    instruments: tuple[Instrument, ...]
    peers: tuple[Peer, ...]
    """A summary of each of `instruments`."""
    account: Book
    orders: New[tuple[Order, ...]] = None
    """Resting orders on symbols that no instrument here shows."""
    other: tuple[Note, ...] = ()


Contract = (
    InstrumentStrategistPromptInput | FocusStrategistPromptInput | MultiSymbolStrategistPromptInput
)


def briefing_of(
    contract: Contract,
) -> InstrumentStrategistPromptInput | MultiSymbolStrategistPromptInput:
    return contract.focus if isinstance(contract, FocusStrategistPromptInput) else contract
