"""One symbol on several timeframes, as it stood at any moment."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tradebrief.backtest.candles.indicators import BOOLEANS, daily_anchors, indicators, with_anchors
from tradebrief.backtest.candles.labels import labels, relative_volatility
from tradebrief.backtest.candles.reading import Candles
from tradebrief.backtest.candles.structure import Structure
from tradebrief.data.errors import InputError
from tradebrief.data.times import format_age
from tradebrief.rules.identifiers import SNAPSHOT_FIELDS

_DAY = timedelta(days=1)
_MONDAY = pd.Timestamp("1970-01-05", tz="UTC")


def resample(candles: Candles, span: timedelta) -> pd.DataFrame:
    """Longer bars on a grid that starts on a Monday at midnight UTC, indexed by their close.

    A candle belongs to the bar in which it closes, so no bar holds a later price than its own
    close, even where the candles are off the grid.
    """
    bars = candles.bars
    if span == candles.span or bars.empty:
        return bars
    ends = _MONDAY - (_MONDAY - pd.DatetimeIndex(bars.index)) // span * pd.Timedelta(span)
    groups = bars.groupby(ends.as_unit("s"))
    longer = groups.agg({"open": "first", "high": "max", "low": "min", "close": "last"})
    longer["volume"] = groups["volume"].sum(min_count=1)
    began_late = bars.index[0] - candles.span > ends[0] - span
    return longer.iloc[1:] if began_late else longer


class _Timeframe:
    def __init__(self, name: str, fields: pd.DataFrame) -> None:
        self.name = name
        self.closes = pd.DatetimeIndex(fields.index).as_unit("s").astype("int64").to_numpy()
        self._times = fields.index
        self._rows = fields.reindex(columns=SNAPSHOT_FIELDS).to_numpy()

    def last_closed(self, moment: int) -> int:
        """The number of the last bar that had closed by this epoch second, or -1."""
        return int(np.searchsorted(self.closes, moment, side="right")) - 1

    def snapshot(self, symbol: str, bar: int) -> dict[str, Any]:
        row = zip(SNAPSHOT_FIELDS, self._rows[bar].tolist(), strict=True)
        values = {name: value if value == value else None for name, value in row}
        values |= {name: bool(values[name]) for name in BOOLEANS if values[name] is not None}
        as_of = self._times[bar].isoformat()
        return {"symbol": symbol, "timeframe": self.name, "as_of": as_of, **values}


class Market:
    """Ask it about moments in order. The first timeframe gives the labels and the structure."""

    def __init__(self, candles: Candles, timeframes: Mapping[str, timedelta]) -> None:
        self.symbol = candles.symbol
        self.closes = np.empty(0, "int64")
        """When each bar of the first timeframe closed, in epoch seconds."""
        self._timeframes: list[_Timeframe] = []
        days = resample(candles, _DAY) if candles.span <= _DAY else candles.bars[:0]
        anchors = daily_anchors(days)
        for order, (name, span) in enumerate(timeframes.items()):
            if span % candles.span:
                raise InputError(
                    "timeframes",
                    f"{name} bars cannot be made from the {format_age(candles.span)} candles of "
                    f"{self.symbol}; give multiples of that length",
                )
            if (bars := resample(candles, span)).empty:
                continue
            fields = with_anchors(indicators(bars), anchors)
            self._timeframes.append(_Timeframe(name, fields))
            if order == 0:
                self.closes = self._timeframes[0].closes
                self._volatility = relative_volatility(fields).to_numpy()
                self._structure = Structure(fields)

    def at(self, moment: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """The asset and its structure, from the bars that had closed by this epoch second."""
        bars = [timeframe.last_closed(moment) for timeframe in self._timeframes]
        snapshots = [
            timeframe.snapshot(self.symbol, bar)
            for timeframe, bar in zip(self._timeframes, bars, strict=True)
            if bar >= 0
        ]
        first = snapshots[0]
        states = labels(first, self._volatility[bars[0]])
        about = {
            "timestamp": first["as_of"],
            "symbol": self.symbol,
            "timeframe": first["timeframe"],
        }
        asset = {"symbol": self.symbol, "indicators": snapshots, **states}
        return asset, {**about, **self._structure.at(bars[0])}
