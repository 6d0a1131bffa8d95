"""What each strategist prompt is built from. The types decide what a prompt can see."""

from typing import Literal

from pydantic import Field

from tradebrief.data.reading import Model, Pointer, Time
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.account import Account, Allocation, Envelope, Fill
from tradebrief.shaping.advice import Advice, Note, Screening
from tradebrief.shaping.market import Instrument, Peer

Mode = Literal[
    "symbol_local_preferred", "symbol_local", "multi_symbol_compact", "multi_symbol_full"
]


class Digest(Model):
    """The notes of a larger report that bear on this decision, and what they leave out."""

    notes: tuple[Note, ...] = ()
    withheld: tuple[Omission, ...] = ()
    pointer: Pointer = ""


class Briefing(Model):
    """What every strategist contract has. In a symbol's contract it is that symbol's share."""

    decision_time: Time | None = None
    envelope: Envelope = Field(default_factory=Envelope)
    portfolio_mode: str = "normal"
    advice: Advice = Field(default_factory=Advice)
    sizing: tuple[Note, ...] = ()
    """The judge's word on size, by symbol."""
    screening: Screening | None = None
    guidance: tuple[Note, ...] = ()
    fills: tuple[Fill, ...] = ()
    report: Digest = Field(default_factory=Digest)
    memory: Digest = Field(default_factory=Digest)
    withheld: tuple[Omission, ...] = ()
    """What the state holds beyond this contract's reach."""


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
    account: Account
    other: tuple[Note, ...] = ()
    """Context that we do not know."""


class MultiSymbolStrategistPromptInput(Briefing):
    """Every symbol, held ones first."""

    instruments: tuple[Instrument, ...]
    peers: tuple[Peer, ...]
    """A summary of each of `instruments`."""
    account: Account
    other: tuple[Note, ...] = ()


Contract = (
    InstrumentStrategistPromptInput | FocusStrategistPromptInput | MultiSymbolStrategistPromptInput
)
