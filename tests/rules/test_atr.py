import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tradebrief.rules import parse, timeframe_minutes
from tradebrief.rules.atr import settled_atr_tests

SPELLINGS = [
    "{slow} > {k} * {fast}",
    "{slow} >= {fast} * {k}",
    "{k} * {fast} < {slow}",
    "not ({slow} <= {k} * {fast})",
    "not (is_flat or {fast} * {k} > {slow})",
    "({slow} < {k} * {fast}) == false",
    "{slow} / {fast} > {k}",
    "{fast} / {slow} < 1 / {k}",
    "{slow} / {k} > {fast}",
    "{slow} - {k} * {fast} > 0",
    "-{slow} < -{k} * {fast}",
    "({slow} - {fast}) / {fast} > {k} - 1",
    "2 * {slow} > 2 * {k} * {fast}",
    "0 < {k} * {fast} < {slow}",
    "{slow} / close > {k} * {fast} / close",
    "{slow} / tf_1w_close > {k} * {fast} / close",
    "100 * {slow} / sma_long > 100 * {k} * {fast} / close",
    "close - {slow} < close - {k} * {fast}",
]
TIMEFRAMES = st.sampled_from(["1m", "5m", "45m", "1h", "4h", "6h", "1d", "1w"])


def outcomes(text, timeframe="1h"):
    return [test.outcome for test in settled_atr_tests(parse(text), timeframe)]


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(TIMEFRAMES, TIMEFRAMES, st.sampled_from([0.1, 0.5, 0.999, 1.001, 3]), st.booleans())
def test_every_spelling_has_the_same_threshold(spelling, one, other, share, alias):
    assume(one != other)
    fast, slow = sorted((one, other), key=timeframe_minutes)
    k = share * 1.3 * math.sqrt(timeframe_minutes(slow) / timeframe_minutes(fast))
    names = (f"tf_{slow}_atr", "atr") if alias else (f"tf_{slow}_atr_14", f"tf_{fast}_atr_14")
    text = spelling.format(slow=names[0], fast=names[1], k=k)
    assert outcomes(text, fast) == ([True] if share < 1 else [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("htf_daily_atr > atr_14", [True]),
        ("atr > tf_5m_atr", [True]),
        ("tf_4h_atr != atr", [True]),
        ("tf_1d_atr > tf_4h_atr > atr", [True, True]),
        ("tf_4h_atr > (atr_14 + atr_14_prev1) / 2", [True]),
        ("atr > tf_4h_atr", [False]),
        ("not tf_4h_atr > atr", [False]),
        ("tf_4h_atr > 2.6 * atr", []),
        ("tf_4h_atr >= 2.6 * atr", []),
        ("atr > 0.8 * tf_4h_atr", []),
        ("tf_1h_atr > atr_14_prev1", []),
        ("htf_daily_atr > tf_1d_atr", []),
        ("tf_4h_atr > 5 and atr > 1", []),
        ("tf_4h_atr - atr > 0.001", []),
        ("tf_4h_atr > volume_multiple * atr", []),
        ("close + tf_4h_atr > sma_long + atr", []),
        ("tf_4h_close + tf_4h_atr > close + atr", []),
        ("(close - sma_long) / atr > (close - sma_long) / tf_4h_atr", []),
        ("tf_4h_atr / tf_4h_volume > atr / volume", []),
        ("macd * tf_4h_atr > macd * atr", []),
        ("tf_4h_atr - tf_4h_atr_14_prev1 >= atr - atr_14_prev1", []),
    ],
)
def test_only_what_is_settled_is_reported(text, expected):
    assert outcomes(text) == expected
