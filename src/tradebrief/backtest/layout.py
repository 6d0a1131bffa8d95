"""What a table of candles cannot say about itself."""

from dataclasses import dataclass
from typing import Literal

from tradebrief.data.cells import Spelling, read_zone
from tradebrief.data.errors import InputError
from tradebrief.desk import calendars
from tradebrief.desk.bars.spans import span_of


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read candles. What is left as None is worked out, or refused if it is ambiguous."""

    bar: str | None = None
    """The length of a candle, such as `5m`. By default, the commonest gap between rows."""
    stamped: Literal["open", "close"] = "open"
    """Whether a row's time is that of its candle's start or end."""
    zone: str | None = None
    """The zone of times that name none, and of the market's days. By default, UTC."""
    dates: Literal["dmy", "mdy"] | None = None
    """The order of a date such as 01/02/2024."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    calendar: str | None = None
    """The exchange whose sessions make the daily bars, such as `XNYS` (the `calendars` extra)."""

    def __post_init__(self) -> None:
        if self.stamped not in ("open", "close", None):
            raise InputError("stamped", f"give 'open' or 'close', not {self.stamped!r}")
        Spelling(self.dates, self.decimal)
        if self.bar is not None:
            span_of(self.bar, "bar")
        if self.calendar not in (None, calendars.ALWAYS_OPEN):
            calendars.zone_of(str(self.calendar))  # Refuses an unknown name.
        if self.zone is not None:
            read_zone(self.zone)
