import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def walk():
    """Synthetic candles: a seeded random walk in whole cents, indexed by opening time."""

    def make(count=120, *, seed=0, start="2024-01-11", every="1h", price=1200.0, drift=0.0):
        random = np.random.default_rng(seed)
        close = (price * np.exp(np.cumsum(random.normal(drift, 0.005, count)))).round(2)
        open_ = np.r_[close[0], close[:-1]]
        wicks = random.uniform(0, price / 300, (2, count))
        columns = {
            "open": open_,
            "high": (np.maximum(open_, close) + wicks[0]).round(2),
            "low": (np.minimum(open_, close) - wicks[1]).round(2),
            "close": close,
            "volume": random.integers(100, 90_000, count).astype(float),
        }
        times = pd.date_range(start, periods=count, freq=every, tz="UTC", name="time")
        return pd.DataFrame(columns, times)

    return make
