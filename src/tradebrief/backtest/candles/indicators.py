"""Snapshot fields for every bar. A row is computed from that bar and earlier ones alone."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import talib

Fields = dict[str, pd.Series]

BOOLEANS = ("atr_14_rising_3", "impulse_ema50_24", "vol_burst")
"""True or false on the wire. The other flags are 0.0 or 1.0."""


def indicators(bars: pd.DataFrame) -> pd.DataFrame:
    """The fields that come from a timeframe's own bars, with NaN until there are enough."""
    fields: Fields = {str(name): bars[name] for name in bars}
    fields |= {f"prev_{name}": bars[name].shift() for name in ("open", "high", "low", "close")}
    for group in (_averages, _momentum, _volatility, _bands, _cycle, _shape, _signals):
        fields |= group(fields)
    return pd.DataFrame(fields).replace([np.inf, -np.inf], np.nan)


def daily_anchors(days: pd.DataFrame) -> pd.DataFrame:
    """The `htf_` fields that each closed day gives to the bars after it."""
    high, low, close = days["high"], days["low"], days["close"]
    fields = {f"htf_daily_{name}": days[name] for name in ("open", "high", "low", "close")}
    fields |= {f"htf_prev_daily_{name}": days[name].shift() for name in ("open", "high", "low")}
    fields |= {
        "htf_prev_daily_mid": ((high + low) / 2).shift(),
        "htf_daily_atr": _ta(talib.TRANGE, high, low, close).rolling(14).mean(),
        "htf_daily_range_pct": (high - low) / close * 100,
        "htf_5d_high": high.rolling(5).max(),
        "htf_5d_low": low.rolling(5).min(),
    }
    return pd.DataFrame(fields)


def with_anchors(fields: pd.DataFrame, anchors: pd.DataFrame) -> pd.DataFrame:
    """Add the anchors of the last day that had closed when each bar did."""
    known = anchors.reindex(fields.index, method="ffill")
    middle = (known["htf_daily_high"] + known["htf_daily_low"]) / 2
    distance = (fields["close"] - middle) / known["htf_daily_atr"].replace(0, np.nan)
    return pd.concat([fields, known.assign(htf_price_vs_daily_mid=distance)], axis=1)


def _ta(function: Callable[..., Any], *inputs: pd.Series, **options: float) -> pd.Series:
    return pd.Series(function(*(s.to_numpy(float) for s in inputs), **options), inputs[0].index)


def _flag(test: pd.Series, *needs: pd.Series) -> pd.Series:
    """1.0 or 0.0, and NaN where something that the test needs is unknown."""
    flag = test.astype(float)
    for needed in needs:
        flag = flag.where(needed.notna())
    return flag


def _unit(f: Fields) -> float:
    """A power of two near the first price.

    TA-Lib takes very small sums for zero, so a cheap coin is measured in this unit. Dividing by a
    power of two loses no precision.
    """
    return math.ldexp(1, math.frexp(f["close"].iloc[0])[1])


def _averages(f: Fields) -> Fields:
    close, volume = f["close"], f["volume"]
    periods = {"short": 20, "medium": 50, "long": 200}
    fields = {f"sma_{name}": _ta(talib.SMA, close, timeperiod=n) for name, n in periods.items()}
    periods |= {"50": 50, "200": 200, "fast": 5, "very_fast": 8}
    fields |= {f"ema_{name}": _ta(talib.EMA, close, timeperiod=n) for name, n in periods.items()}
    traded = (f["high"] + f["low"] + close) / 3 * volume
    vwap = traded.rolling(200, min_periods=1).sum() / volume.rolling(200, min_periods=1).sum()
    return fields | {
        "vwap": vwap,
        "vwap_distance_pct": (close / vwap - 1) * 100,
        "volume_multiple": volume / volume.rolling(20).mean(),
    }


def _momentum(f: Fields) -> Fields:
    high, low, close = (f[name] / _unit(f) for name in ("high", "low", "close"))
    lines = zip(
        ("macd", "macd_signal", "macd_hist"), talib.MACD(f["close"].to_numpy()), strict=True
    )
    return {name: pd.Series(line, close.index) for name, line in lines} | {
        # TA-Lib gives 0, the most oversold reading, to a price that has never moved.
        "rsi_14": _ta(talib.RSI, close, timeperiod=14).where(close.cummax() > close.cummin()),
        "adx_14": _ta(talib.ADX, high, low, close, timeperiod=14),
        "roc_short": _ta(talib.ROCP, close, timeperiod=10),
        "roc_medium": _ta(talib.ROCP, close, timeperiod=20),
    }


def _volatility(f: Fields) -> Fields:
    atr = _ta(talib.ATR, f["high"], f["low"], f["close"], timeperiod=14)
    returns = (f["close"] / f["prev_close"]).transform("log")
    periods = {"fast": 10, "short": 20, "medium": 50}
    return {
        "atr_14": atr,
        **{f"atr_14_prev{back}": atr.shift(back) for back in (1, 2, 3)},
        "atr_14_rising_3": _flag(atr.diff().rolling(3).min() > 0, atr.shift(3)),
        **{f"realized_vol_{name}": returns.rolling(n).std(ddof=0) for name, n in periods.items()},
        "ewma_vol": returns.ewm(span=20, min_periods=20).std(),
    }


def _bands(f: Fields) -> Fields:
    middle = f["sma_short"]
    reach = _ta(talib.STDDEV, f["close"] / _unit(f), timeperiod=20, nbdev=2) * _unit(f)
    width = reach / middle
    rank = width.rolling(50).rank(pct=True)
    return {
        "donchian_upper_short": f["high"].rolling(20).max(),
        "donchian_lower_short": f["low"].rolling(20).min(),
        "bollinger_upper": middle + reach,
        "bollinger_middle": middle,
        "bollinger_lower": middle - reach,
        "bb_bandwidth_pct_rank": rank,
        "compression_flag": _flag(rank < 0.2, rank),
        "expansion_flag": _flag((rank > 0.8) & (width.diff() > 0), rank),
    }


def _cycle(f: Fields) -> Fields:
    top, bottom = f["high"].rolling(200).max(), f["low"].rolling(200).min()
    peak, trough = swings(f["high"], f["low"])
    rise = ((peak / trough.ffill().shift() - 1) * 100).where(lambda move: move > 0).ffill()
    fall = ((1 - trough / peak.ffill().shift()) * 100).where(lambda move: move > 0).ffill()
    return {
        "cycle_high_200": top,
        "cycle_low_200": bottom,
        "cycle_range_200": (top - bottom) / f["close"],
        "cycle_position": (f["close"] - bottom) / (top - bottom),
        **{f"fib_{n}": top - (top - bottom) * n / 1000 for n in (236, 382, 500, 618, 786)},
        "last_expansion_pct": rise,
        "last_contraction_pct": fall,
        "expansion_contraction_ratio": rise / fall,
    }


def swings(high: pd.Series, low: pd.Series, side: int = 3) -> tuple[pd.Series, pd.Series]:
    """Swing highs and lows, each at the bar that confirms it, `side` bars after the turn."""

    def peaks(price: pd.Series) -> pd.Series:
        turn, after = price.shift(side), price.rolling(side).max()
        return turn.where((turn > after.shift(side + 1)) & (turn >= after))

    return peaks(high), -peaks(-low)


def _shape(f: Fields) -> Fields:
    open_, high, low, close = f["open"], f["high"], f["low"], f["close"]
    top, bottom = open_.clip(lower=close), open_.clip(upper=close)
    body, upper, lower = (part / (high - low) for part in (top - bottom, high - top, bottom - low))
    strength = (top - bottom) / f["atr_14"]
    rose, fell = close > open_, close < open_
    was_open, was_close = f["prev_open"], f["prev_close"]
    engulfs = (top >= was_open.clip(lower=was_close)) & (bottom <= was_open.clip(upper=was_close))
    return {
        "candle_body_pct": body,
        "candle_upper_wick_pct": upper,
        "candle_lower_wick_pct": lower,
        "candle_strength": strength,
        "is_bullish": _flag(rose),
        "is_bearish": _flag(fell),
        "is_doji": _flag(body < 0.1),
        "is_hammer": _flag((lower >= 2 * body) & (lower >= 2 * upper)),
        "is_shooting_star": _flag((upper >= 2 * body) & (upper >= 2 * lower)),
        "is_pin_bar": _flag((upper > 0.6) | (lower > 0.6)),
        "is_bullish_engulfing": _flag(rose & (was_close < was_open) & engulfs, was_close),
        "is_bearish_engulfing": _flag(fell & (was_close > was_open) & engulfs, was_close),
        "is_inside_bar": _flag((high < f["prev_high"]) & (low > f["prev_low"]), was_close),
        "is_outside_bar": _flag((high > f["prev_high"]) & (low < f["prev_low"]), was_close),
        "is_impulse_candle": _flag(strength >= 1, strength),
    }


def _signals(f: Fields) -> Fields:
    close, volume = f["close"], f["volume_multiple"]
    upper, lower = f["donchian_upper_short"].shift(), f["donchian_lower_short"].shift()
    lift = (close - f["ema_50"] - f["atr_14"]).rolling(24).max()
    burst = volume >= 1.5
    return {
        "vol_burst": _flag(burst, volume),
        "breakout_confirmed": _flag(burst & ((close > upper) | (close < lower)), volume, upper),
        "impulse_ema50_24": _flag(lift > 0, lift),
    }
