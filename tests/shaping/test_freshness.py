import pytest

from tradebrief.data.times import read_time
from tradebrief.desk.freshness import age_note

FRIDAY = read_time("2024-03-01T21:00Z")


@pytest.mark.parametrize(
    ("symbol", "timeframe", "now", "note"),
    [
        ("BTC-USD", "1h", "2024-03-01T23:00Z", ""),
        ("BTC-USD", "1h", "2024-03-02T01:00Z", "4h old: stale"),
        ("ethusdt", "1d", "2024-03-04T14:00Z", "2d17h old: stale"),
        ("AAPL", "1d", "2024-03-04T14:00Z", "2d17h old: market may be closed"),
        ("EUR/USD", "5m", "2024-03-03T20:00Z", "1d23h old: market may be closed"),
        ("AAPL", "1h", "2024-03-07T15:00Z", "5d18h old: stale"),
        ("AAPL", "1w", "2024-03-12T15:00Z", ""),
        ("US30USD", "1h", "2024-03-03T20:00Z", "1d23h old: market may be closed"),
    ],
)
def test_age_is_judged_against_the_timeframe_and_the_market(symbol, timeframe, now, note):
    assert age_note(symbol, timeframe, FRIDAY, read_time(now)) == note


def test_a_midweek_gap_longer_than_a_night_is_stale():
    tuesday, thursday = read_time("2024-03-05T21:00Z"), read_time("2024-03-07T15:00Z")
    assert age_note("AAPL", "1h", tuesday, thursday).endswith("stale")


def test_the_state_can_say_that_a_market_never_closes():
    assert age_note("PEPE", "1h", FRIDAY, read_time("2024-03-02T09:00Z"), True).endswith("stale")
