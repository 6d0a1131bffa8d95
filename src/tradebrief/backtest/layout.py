"""What a table of candles cannot say about itself."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from tradebrief.data.errors import InputError
from tradebrief.rules import timeframe_minutes

_LONGEST_MINUTES = 366 * 24 * 60


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read candles. What is left as None is worked out, or refused if it is ambiguous."""

    bar: str | None = None
    """The length of a candle, such as `5m`. By default, the commonest gap between rows."""
    stamped: Literal["open", "close"] = "open"
    """Whether a row's time is that of its candle's start or end."""
    zone: str | None = None
    """The zone of times that name none, such as `America/New_York`. By default, UTC."""
    dates: Literal["dmy", "mdy"] | None = None
    """The order of a date such as 01/02/2024."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""

    def __post_init__(self) -> None:
        choices = {"stamped": ("open", "close"), "dates": ("dmy", "mdy"), "decimal": (".", ",")}
        for name, (one, other) in choices.items():
            if getattr(self, name) not in (one, other, None):
                raise InputError(name, f"give {one!r} or {other!r}, not {getattr(self, name)!r}")
        if self.bar is not None:
            span_of(self.bar, "bar")
        try:
            ZoneInfo("UTC" if self.zone is None else self.zone)
        except (KeyError, ValueError, OSError):
            problem = f"{self.zone!r} is unknown; give a name such as America/New_York"
            raise InputError("zone", problem) from None


def span_of(timeframe: str, place: str) -> timedelta:
    """How long a bar of this timeframe lasts. Months have no one length, so they are refused."""
    minutes = None if timeframe.endswith(("M", "mo")) else timeframe_minutes(timeframe)
    if not minutes or not 1 / 60 <= minutes <= _LONGEST_MINUTES:
        problem = f"{timeframe!r} is not a bar's length; give one such as 15m, 4h, 1d or 1w"
        raise InputError(place, problem)
    return timedelta(seconds=round(minutes * 60))
