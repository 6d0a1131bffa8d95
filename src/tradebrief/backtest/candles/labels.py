"""Trend, volatility and regime, each by a rule short enough to state."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import pandas as pd

_VOL_STATES = ("low", "normal", "high", "extreme")
_VOL_STEPS = (0.8, 1.25, 2.0)
_TRENDING_ADX = 20


def relative_volatility(fields: pd.DataFrame) -> pd.Series:
    """ATR as a share of price, over its own median of 100 bars: one scale for every market."""
    share = fields["atr_14"] / fields["close"]
    return share / share.rolling(100, min_periods=1).median()


def labels(snapshot: Mapping[str, Any], volatility: float) -> dict[str, Any]:
    """An asset's `trend_state`, `vol_state` and `regime_assessment`."""
    vol_state = (
        "normal" if math.isnan(volatility) else _VOL_STATES[bisect_right(_VOL_STEPS, volatility)]
    )
    needed = [snapshot[name] for name in ("sma_short", "sma_medium", "rsi_14", "macd", "adx_14")]
    if None in needed:
        return _labelled("sideways", vol_state, "uncertain", {"indicators_missing": False})
    short, medium, rsi, macd, adx = needed
    votes = {
        "price_{}_sma_medium": snapshot["close"] > medium,
        "sma_short_{}_sma_medium": short > medium,
        "rsi_{}_50": rsi > 50,
        "macd_{}_0": macd > 0,
    }
    signals = {name.format("above" if up else "below"): up for name, up in votes.items()}
    price_up, average_up, *_ = votes.values()
    trending = adx >= _TRENDING_ADX
    trend = "sideways"
    if trending and price_up == average_up:
        trend = "uptrend" if price_up else "downtrend"
    strength = f"adx_{'above' if trending else 'below'}_{_TRENDING_ADX}"
    agree = {name: up == price_up for name, up in signals.items()}

    if vol_state == "extreme" or (vol_state == "high" and trend == "sideways"):
        evidence = {f"volatility_{vol_state}": True, f"trend_{trend}": trend == "sideways"}
        return _labelled(trend, vol_state, "volatile", evidence)
    if not trending:
        centred = 40 <= rsi <= 60
        evidence = {strength: True, f"rsi_{'within' if centred else 'outside'}_40_60": centred}
        return _labelled(trend, vol_state, "range", evidence)
    if trend != "sideways" and sum(agree.values()) >= 3:
        return _labelled(
            trend, vol_state, "bull" if price_up else "bear", {strength: True, **agree}
        )
    return _labelled(trend, vol_state, "uncertain", agree)


def _labelled(trend: str, vol_state: str, regime: str, agree: Mapping[str, bool]) -> dict[str, Any]:
    """Confidence is the share of signals that agree, counting one more that does not."""
    return {
        "trend_state": trend,
        "vol_state": vol_state,
        "regime_assessment": {
            "regime": regime,
            "confidence": round(sum(agree.values()) / (len(agree) + 1), 2),
            "primary_signals": [name for name, agrees in agree.items() if agrees],
            "conflicting_signals": [name for name, agrees in agree.items() if not agrees],
        },
    }
