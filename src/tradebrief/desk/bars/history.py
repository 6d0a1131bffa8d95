"""Bars of one length as arrays, oldest first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tradebrief.data.errors import InputError
from tradebrief.desk.bars.columns import PRICES

Floats = NDArray[np.float64]
Seconds = NDArray[np.int64]
Warn = Callable[[str], object]

DAY = 86_400


@dataclass(frozen=True)
class History:
    """Times are epoch seconds. NaN is a volume that was not given."""

    span: int
    opens: Seconds
    closes: Seconds
    values: Mapping[str, Floats]
    own: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The user's own columns."""

    def __len__(self) -> int:
        return len(self.closes)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "History":
        values, own = ({n: v[rows] for n, v in each.items()} for each in (self.values, self.own))
        return replace(
            self, opens=self.opens[rows], closes=self.closes[rows], values=values, own=own
        )

    def closed_by(self, moment: float) -> int:
        """How many bars had closed by then."""
        return int(np.searchsorted(self.closes, moment, side="right"))


def checked(
    values: Mapping[str, Floats], place: Callable[[int], str], warn: Warn
) -> dict[str, Floats]:
    """Refuse impossible bars, and widen a high or low that misses the open or close."""
    top = reduce(np.maximum, (values[name] for name in PRICES))
    bottom = reduce(np.minimum, (values[name] for name in PRICES))
    high, low, volume = values["high"], values["low"], values["volume"]
    outside = (high < top) | (low > bottom)
    faults = {
        "prices must be above zero and finite; correct the row": (bottom <= 0) | (top > 1e100),
        "the volume must be finite and not below zero; correct it": (volume < 0) | (volume > 1e100),
        "the high is below the low; correct the row or the header": high < low,
        # A few such rows are a vendor's rounding. Many mean that the columns are in another order.
        "the open or close is outside the high and low, as in many rows; "
        "add a header that names the columns": outside & (outside.sum() > 1 + len(top) / 5),
    }
    for problem, wrong in faults.items():
        if wrong.any():
            raise InputError(place(int(wrong.argmax())), problem)
    if outside.any():
        first = place(int(outside.argmax()))
        warn(f"{first}: high and low widened to the open and close ({outside.sum()} such in all)")
    return {**values, "high": top, "low": bottom}


def priced(values: Mapping[str, Floats], place: Callable[[int], str], warn: Warn) -> NDArray[Any]:
    """The places of the rows that have all four prices. The others are reported."""
    lacking = np.logical_or.reduce([np.isnan(values[name]) for name in PRICES])
    if lacking.any():
        first = place(int(lacking.argmax()))
        warn(f"{first}: left out for lack of a price ({lacking.sum()} such in all)")
    return np.flatnonzero(~lacking)
