"""How trading has gone: the period under review, the previous day and the track record."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from tradebrief.data.dating import known_at, known_from
from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    AnyObject,
    Dated,
    Record,
    Time,
    each,
    mapping,
    own_fields,
    unknown,
)
from tradebrief.data.values import fields_of

_Fields = Annotated[dict[Any, Any], AnyObject]


class Quality(Record):
    """A host's rating of an open position."""

    unrealized_pnl_pct: float | None = None
    """The change in price, so a gain for a long and a loss for a short."""
    hold_hours: float | None = None
    risk_quality_score: float | None = None
    is_underwater: bool | None = None
    position_risk_pct: float | None = None


class Rating(Quality):
    symbol: str


class Attempts(Record):
    """How often a trigger fired, and what stopped it."""

    id: str
    attempted: int = 0
    executed: int = 0
    blocked: int = 0
    blocked_by_reason: dict[str, int] = Field(default_factory=dict)


def read_attempts(raw: object, pointer: str) -> tuple[Attempts, ...]:
    """From a list, or from an object keyed by trigger id."""
    if isinstance(raw, list | tuple):
        return each(Attempts.read, raw, pointer)
    given = unknown(mapping(raw, pointer), (), pointer).items()
    return tuple([Attempts.read(stats, child(pointer, name), id=name) for name, stats in given])


class EquityPoint(Dated):
    equity: float


class Review(Record):
    """The period that the judge looks at. What is absent is computed from the desk's fills."""

    OWN_TIME: ClassVar = "start"

    start: Time | None = None
    equity: tuple[EquityPoint, ...] = ()
    start_equity: float | None = None
    return_pct: float | None = None
    trade_count: int | None = None
    winning_trades: int | None = None
    losing_trades: int | None = None
    all_fills: bool = True
    """False where the desk has only the period's latest fills, so they cannot stand for it."""
    attempts: tuple[Attempts, ...] = ()
    metrics: _Fields = Field(default_factory=dict)
    risk_state: _Fields = Field(default_factory=dict)
    ratings: tuple[Rating, ...] = ()
    risk_budget_used_pct: dict[str, float] | None = None
    """By symbol. One that is not listed has used none."""
    risk_budget_blocks: dict[str, float] = Field(default_factory=dict)

    def flat(self) -> dict[str, Any]:
        by_id = {
            row.id: {k: v for k, v in row.flat().items() if k != "id"} for row in self.attempts
        }
        return super().flat() | ({"attempts": by_id} if by_id else {})

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields, place = mapping(raw, pointer), f"{pointer}/equity"
        curve = fields.get("equity")
        if (by_time := fields_of(curve)) is not None:
            points = tuple(
                EquityPoint.read({"time": at, "equity": value}, child(place, at))
                for at, value in by_time.items()
            )
        else:
            points = each(_equity_point, curve, place)
        return super().read(
            fields,
            pointer,
            equity=points,
            attempts=read_attempts(fields.get("attempts"), f"{pointer}/attempts"),
            ratings=each(Rating.read, fields.get("ratings"), f"{pointer}/ratings"),
            **given,
        )


def _equity_point(raw: object, pointer: str) -> EquityPoint:
    if isinstance(raw, list | tuple) and len(raw) == 2:
        raw = {"time": raw[0], "equity": raw[1]}
    return EquityPoint.read(raw, pointer)


class _Bulky(Record):
    """A large report of which a prompt takes a few parts, so the rest is never walked."""

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields, names = {**mapping(raw, pointer), **given}, own_fields(cls)
        read = {name: value for name in names if (value := fields.pop(name, None)) is not None}
        when = known_at({**fields, **read})
        return cls.checked({**read, "other": fields, "pointer": pointer, "known_at": when}, pointer)


class Report(_Bulky):
    """The previous day."""

    date: Any = None
    return_pct: Any = None
    trade_count: Any = None
    active_brake: Any = None
    fees_pct: Any = None
    risk_budget_used_pct: Any = None
    max_trades_per_day: Any = None
    skipped_due_to_limits: Any = None
    symbol_pnl: Any = None
    """By symbol, with `net_pct` and `fees_pct`."""
    trigger_stats: Any = None
    """By trigger id, with `executed`, `blocked` and `blocked_by_reason`."""

    @property
    def known(self) -> datetime | None:
        """A report whose date cannot be read may be tomorrow's, so that is an error."""
        dated = None if self.date is None else known_from(self.date, f"{self.pointer}/date")
        return self.known_at or dated


class Memory(_Bulky):
    """The track record."""

    recent_evaluations: Any = None
    """Each with `date`, `score`, `return_pct` and `trade_count`."""
    trigger_performance: Any = None
    """By trigger id, with `fires`, `blocked`, `win_rate` and `net_pct`."""
    category_performance: Any = None
    equity_trend: Any = None
    risk_events: Any = None
