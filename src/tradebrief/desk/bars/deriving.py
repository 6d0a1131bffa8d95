"""What a market's closed bars say at one moment."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tradebrief.data.errors import import_extra
from tradebrief.data.pointers import child
from tradebrief.desk.bars.spans import span_of


class Derived(NamedTuple):
    snapshots: tuple[dict[str, Any], ...]
    """One for each timeframe that has a closed bar, the finest first."""
    structure: dict[str, Any] | None
    """Of the finest timeframe, as are the labels."""
    labels: dict[str, Any]
    """`trend_state`, `vol_state` and `regime`, each where there are enough bars for it."""
    unfinished: dict[str, list[int]]
    """By timeframe, the places of the rows that had not closed. They change nothing else."""
    warnings: tuple[str, ...]


def require_extra() -> None:
    import_extra("pandas", "candles")
    import_extra("talib", "candles")


def derive(
    symbol: str,
    bars: Mapping[str, Sequence[dict[str, Any]]],
    now: datetime,
    calendar: str | None,
    pointer: str,
    mark: float | None = None,
) -> Derived:
    """Snapshots, structure and labels from rows that `read_bars` gave, by timeframe.

    `pointer` leads to the mapping of timeframes. A `mark` shows whether a split of today has
    taken effect. This needs the `candles` extra.
    """
    require_extra()
    from tradebrief.desk.bars.closed import read_closed, timeframes_of

    spans = {name: span_of(name, child(pointer, name), months=True) for name in bars}
    warnings: list[str] = []
    closed = [
        read_closed(
            name, bars[name], spans[name], now, calendar, child(pointer, name), warnings.append
        )
        for name in sorted(bars, key=lambda name: (spans[name], name))
    ]
    unfinished = {each.name: each.unfinished for each in closed if each.unfinished}
    frames = timeframes_of(symbol, closed, calendar, mark, warnings.append)
    if not frames:
        return Derived((), None, {}, unfinished, tuple(warnings))
    snapshots = tuple(frame.snapshot(len(frame.bars) - 1) for frame in frames)
    finest, last = frames[0], len(frames[0].bars) - 1
    return Derived(
        snapshots, finest.structure(symbol, last), finest.labels(last), unfinished, tuple(warnings)
    )
