"""Checking a guess at what a column holds against its values."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, permutations
from statistics import median

from tradebrief.data.times import LEAST_EPOCH

Sample = Sequence[Sequence[float]]
"""The first rows of each column as numbers, with NaN for any other cell."""

_CLOCK = re.compile(r"\d\d?:\d\d")
_RANGE = ("low", "high", "close")


def name_columns(sample: Sample, first_row: Sequence[object]) -> dict[str, int]:
    """The position of each field in rows without a header. Time comes first at every exchange."""
    found, rest = {"time": 0}, list(range(1, len(sample)))
    # MetaTrader has the time of day in its own column.
    if rest and _CLOCK.match(str(first_row[1])):
        found["clock"] = rest.pop(0)
    # In a row or two, a large volume could pass for a time.
    doubtful = len(sample[0]) < 3 and len(sample) <= 6
    for at in [at for at in rest if not doubtful and _is_near(sample[at], sample[0])]:
        rest.remove(at)  # A second time column: one is the bar's open, and the other its close.
        found["time"] = min(found["time"], at, key=lambda column: sample[column][0])
    if len(rest) < 4:
        return found | dict(zip(("open", "high", "low"), rest, strict=False))
    found |= _prices(sample, rest)
    rest = [at for at in rest if at not in found.values()]
    if len(rest) > 1 and _is_price(sample[rest[0]], *(sample[found[n]] for n in _RANGE)):
        rest.pop(0)  # Skip an average or an adjusted close before the volume.
    return found | ({"volume": base_volume(sample, found, rest)} if rest else {})


def base_volume(sample: Sample, found: Mapping[str, int], choices: Sequence[int]) -> int:
    """The volume column among `choices`. Turnover, which is volume times price, is skipped."""
    low, high = sample[found["low"]], sample[found["high"]]

    def is_turnover(money: int, amount: int) -> bool:
        rows = zip(sample[money], sample[amount], low, high, strict=True)
        return _mostly(lo * 0.99 <= m / a <= hi * 1.01 for m, a, lo, hi in rows if a > 0)

    first, *others = choices
    # With a price near 1, each is the other's turnover, and the guess stands.
    bases = (at for at in others if is_turnover(first, at) and not is_turnover(at, first))
    return next(bases, first)


def _mostly(tests: Iterable[bool]) -> bool:
    results = list(tests)
    return sum(results) > 0.8 * len(results)


def _is_near(column: Sequence[float], times: Sequence[float]) -> bool:
    """Whether a column holds epoch times that keep one distance from `times`."""
    gaps = [value - time for value, time in zip(column, times, strict=True)]
    if not gaps or not times[0] >= LEAST_EPOCH:
        return False
    usual = median(gaps)
    steady = _mostly(abs(gap - usual) <= abs(usual) / 8 for gap in gaps)
    return steady and abs(usual) < times[0] / 500


def _prices(sample: Sample, free: Sequence[int]) -> dict[str, int]:
    """Open, high, low, close, unless the values fit only another order, as Coinbase's do."""

    def fits(order: Sequence[int]) -> float:
        rows = [row for row in zip(*(sample[at] for at in order), strict=True) if sum(row) > 0]
        held = sum(h >= max(o, c) and min(o, c) >= lo >= h / 10 for o, h, lo, c in rows)
        return held / len(rows) if rows else 1

    def distance(opens: int, closes: int) -> float:
        """From each close to the next open. The rows may run newest first."""
        rows = list(zip(sample[opens], sample[closes], strict=True))
        steps = pairwise(rows[::-1] if sample[0][0] > sample[0][-1] else rows)
        return math.fsum(gap for (_, c), (o, _) in steps if (gap := abs(o - c)) > 0)

    order: Sequence[int] = free[:4]
    if fits(order) < 0.5:
        others = (order for start in (0, 1) for order in permutations(free[start:][:4], 4))
        order = next((order for order in others if fits(order) == 1), order)
    opens, highs, lows, closes = order
    # Only epoch times show which way the rows run, and a few rows prove nothing.
    proven = len(sample[0]) >= 10 and sample[0][0] > 0
    if proven and distance(closes, opens) < distance(opens, closes) / 3:
        opens, closes = closes, opens
    return {"open": opens, "high": highs, "low": lows, "close": closes}


def _is_price(
    column: Sequence[float], low: Sequence[float], high: Sequence[float], close: Sequence[float]
) -> bool:
    within = (lo * 0.9 <= v <= hi * 1.1 for v, lo, hi in zip(column, low, high, strict=True) if v)
    shares = [value / price for value, price in zip(column, close, strict=True) if price > 0]
    steady = (abs(one - other) < other / 1e4 for one, other in pairwise(shares))
    return _mostly(within) or (len(set(column)) > 1 and _mostly(steady))
