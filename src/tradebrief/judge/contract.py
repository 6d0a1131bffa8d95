"""What each judge prompt is built from. The types decide what a prompt can see."""

from typing import Any, Self

from pydantic import Field, model_validator

from tradebrief.data.errors import InputError
from tradebrief.data.reading import Model, Record, Time
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.account import Allocation, Envelope, Fill, Position
from tradebrief.shaping.advice import Note
from tradebrief.shaping.market import Factors, Structure, Trigger, require_symbol


class Quality(Record):
    """The host's view of an open position."""

    unrealized_pnl_pct: float | None = None
    """The change in price, so a gain for a long and a loss for a short."""
    hold_hours: float | None = None
    risk_quality_score: float | None = None
    is_underwater: bool | None = None
    position_risk_pct: float | None = None


class Reading(Record):
    """The host's short summary of a symbol's indicators."""

    close: float | None = None
    rsi_14: float | None = None
    trend_state: str | None = None
    vol_state: str | None = None
    sma_relation: str | None = None


class Attempts(Record):
    """How often a trigger fired, and what stopped it."""

    id: str
    attempted: int = 0
    executed: int = 0
    blocked: int = 0
    blocked_by_reason: dict[str, int] = Field(default_factory=dict)


class SymbolReview(Model):
    """One symbol's standing. It cannot hold another symbol's data."""

    symbol: str
    position: Position | None = None
    quality: Quality | None = None
    reading: Reading | None = None
    structure: Structure | None = None
    factors: Factors | None = None
    risk_budget_used_pct: float | None = None
    risk_budget_blocks: float | None = None

    @model_validator(mode="after")
    def _one_symbol(self) -> Self:
        parts = {name: [getattr(self, name)] for name in ("position", "structure", "factors")}
        require_symbol(self.symbol, parts)
        return self


class Review(Model):
    """What both judge contracts have. In a symbol's contract it is that symbol's share."""

    decision_time: Time | None = None
    envelope: Envelope = Field(default_factory=Envelope)
    portfolio_mode: str = "normal"
    positions_given: bool = True
    """False where the state does not say what is held, so that no position does not mean flat."""
    fills: tuple[Fill, ...] = ()
    """Oldest first."""
    attempts: tuple[Attempts, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    withheld: tuple[Omission, ...] = ()
    """What the state holds beyond this contract's reach."""


class InstrumentJudgePromptInput(Review):
    """One symbol. From the portfolio it has only the envelope, the mode and its own allocation."""

    instrument: SymbolReview
    allocation: Allocation | None = None

    @model_validator(mode="after")
    def _one_symbol(self) -> Self:
        require_symbol(self.instrument.symbol, {"fills": self.fills, "triggers": self.triggers})
        return self

    @property
    def symbols(self) -> tuple[SymbolReview, ...]:
        return (self.instrument,)


class Day(Model):
    """The account's day so far."""

    return_pct: float | None = None
    equity: float | None = None
    anchor_equity: float | None = None
    trade_count: int | None = None
    winning_trades: int | None = None
    losing_trades: int | None = None


class AccountJudgePromptInput(Review):
    """The whole account."""

    day: Day
    symbols: tuple[SymbolReview, ...] = ()
    """Held ones first, largest first, then those that traded."""
    metrics: Note | None = None
    risk_state: dict[str, Any] = Field(default_factory=dict)
    other: tuple[Note, ...] = ()


Contract = InstrumentJudgePromptInput | AccountJudgePromptInput


def refuse_contract(state: object, role: str) -> None:
    """A contract is not a state, and would otherwise be told that it lacks the host's keys."""
    if isinstance(state, Model):
        problem = f"this {type(state).__name__} is not a {role}'s state"
        raise InputError("state", f"{problem}; pass it to the build() of the role that read it")
