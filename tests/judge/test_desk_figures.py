"""The judge's figures on a desk agree with those of the other roles."""

import pytest
from manuals import text_of

from tradebrief import Desk, judge, monitor, strategist

NOW = "2026-03-04T15:00Z"


def desk(**parts):
    markets = [{"symbol": "X", "price": 100}]
    return Desk(**{"time": NOW, "account": {"equity": 1e4}, "markets": markets, **parts})


def fill(hour, side, size, price, order):
    time = f"2026-03-04T{hour}:00Z"
    return {
        "time": time,
        "symbol": "X",
        "side": side,
        "qty": size,
        "price": price,
        "order_id": order,
    }


def test_the_parts_of_an_order_are_one_trade():
    fills = [fill(10, "buy", 9, 100, "a"), *[fill(11, "sell", 1, 101, "b")] * 9]
    fills += [fill(12, "buy", 9, 100, "c"), fill(13, "sell", 9, 98, "d")]
    words = set(text_of(judge.build(desk(positions=[], fills=fills))).split())
    assert {"trade_count=4", "win_rate=0.5", "avg_win=9", "wins=1"} <= words


def test_an_earlier_day_is_not_measured_from_a_later_days_start():
    curve = {"2026-03-03T00:00Z": 8_900, "2026-03-03T12:00Z": 8_800}
    account = {"equity": 1e4, "day_start_equity": 10_100}
    made = desk(account=account, limits={"max_daily_loss_pct": 3}, review={"equity": curve})
    prompt = judge.build(made, at="2026-03-03T15:00Z")
    assert "return_pct=-1.12" in text_of(prompt)
    assert "BREACHED" not in prompt.messages[-1]["content"]


@pytest.mark.parametrize("role", [strategist, judge, monitor])
def test_every_role_is_told_of_every_breach(role):
    made = desk(
        positions={"X": 500},
        fills=[fill(10, "buy", 100, 100, order) for order in "abc"],
        cohorts={"us": ["X"]},
        limits={"max_leverage": 2, "max_trades_per_day": 2, "cohort_caps": {"US": 70}},
    )
    lines = role.build(made).section("limit_use").text.splitlines()
    breached = {line.partition(":")[0] for line in lines if "BREACHED" in line}
    assert breached == {"max_leverage", "max_trades_per_day", "cohort_cap us"}


@pytest.mark.parametrize(
    ("order", "count"),
    [
        *[(none, 2) for none in ("", None, 0, 0.0, -1, "N/A", "<NA>", "market", "STOP_LOSS_LIMIT")],
        *[(real, 1) for real in (1, "10", "x7", "kXqPzRtw", "OQCLML-BWPPA-BUCMWZ")],
    ],
)
def test_an_id_joins_fills_and_a_placeholder_does_not(order, count):
    fills = [fill(hour, "buy", 1, 100, order) for hour in (10, 11)]
    assert f"trade_count={count}" in text_of(judge.build(desk(fills=fills)))
