import re

import numpy as np
import pytest
from hypothesis import given
from pydantic import ValidationError
from states import a_state, lines_of, put, user_text

from tradebrief import monitor
from tradebrief.prompts.expand import resolve
from tradebrief.testing import assert_guarantee, assert_sound, budgets, reordered, states


@pytest.fixture
def state():
    """Equity of 100,000: 20% long BTC, 10% short ETH, 10% long SOL."""
    state = a_state(4, ["1h"])
    for asset, beta in zip(state["assets"], (1.0, 2.0, 0.5, 9.0), strict=True):
        asset["indicators"][0]["close"] = 100.0
        state["global_context"]["factor_exposures"][asset["symbol"]]["beta_market"] = beta
    return put(state, "/portfolio/positions", {"BTC-USD": 200, "eth/usd": -100, "SOL-USD": 100})


@given(states(), budgets(300, 1_500))
def test_the_guarantee_holds_and_no_indicator_is_shown(state, budget):
    prompt = assert_guarantee(lambda given: monitor.build(state, budget=given), budget)
    if prompt:
        assert monitor.build(reordered(state), budget=budget) == prompt
        assert not re.search("rsi_14|macd|ema_|nearest_support", user_text(prompt))


def test_exposure_concentration_and_beta_are_computed_in_code(state):
    text = user_text(monitor.build(state))
    assert "gross_pct=40 net_pct=20 long_pct=30 short_pct=-10 longs=2 shorts=1" in text
    assert "largest_share_of_gross_pct=50 top3_share_of_gross_pct=100 hhi=0.375" in text
    assert "beta_market=0.05 " in text
    assert "max_portfolio_exposure_pct: 40 of 70 (57.1%) from" in text
    assert "max_symbol_exposure_pct BTC-USD: 20 of 12.5 (160%) BREACHED" in text
    for sources in re.findall(r" from (/.*)", text):
        assert all(resolve(state, pointer) is not None for pointer in sources.split())


def test_cohorts_are_totalled_against_their_caps(state):
    state["cohorts"] = {"majors": ["btcusd", "ETH-USD"], "alts": ["SOL-USD", "ADA-USD"]}
    state["envelope"] = {"cohort_caps": {"majors": 25}}
    prompt = monitor.build(state)
    assert lines_of(prompt, "cohorts")[-2:] == ["majors,2,2,30,10,25", "alts,2,1,10,10,null"]
    assert "cohort_cap majors: 30 of 25 (120%) BREACHED" in user_text(prompt)


def test_correlations_agree_with_numpy(state):
    assert "correlation" not in user_text(monitor.build(state))
    btc, eth = np.random.default_rng(0).normal(size=(2, 60))
    state["returns"] = {"BTC-USD": btc, "ETH-USD": list(eth[20:]), "SOL-USD": [0.0] * 60}
    prompt = monitor.build(state)
    expected = np.corrcoef(btc[20:], eth[20:])[0, 1]
    assert lines_of(prompt, "correlations")[-1] == f"BTC-USD,ETH-USD,{expected:.3g},40"
    assert "[omitted 1 unused return series: /returns]" in user_text(prompt)


def test_dated_returns_are_matched_by_time_and_never_look_ahead(state):
    days = [f"2024-03-0{day}" for day in range(1, 8)]
    state["returns"] = {
        "BTC-USD": dict(zip(days, [1, 2, 3, 4, 5, 9, 9], strict=True)),
        "SOL-USD": dict(zip(days[1:], [4, 6, 8, 10, -9, -9], strict=True)),
    }
    prompt = monitor.build(state)
    assert lines_of(prompt, "correlations")[-1] == "BTC-USD,SOL-USD,1,4"
    assert "[omitted 4 returns from after the decision time" in user_text(prompt)


def test_a_position_with_no_price_is_counted_and_not_valued_at_zero(state):
    text = user_text(monitor.build(put(state, "/portfolio/positions/XYZ", 5)))
    assert "unpriced_positions=1" in text
    assert "XYZ,long,5,null" in text


def test_snapshots_reach_the_monitor_only_by_escalation(state):
    contract = monitor.read(state)
    assert "rsi_14" not in contract.model_dump_json()
    assert monitor.build(contract) == monitor.build(state)
    with pytest.raises(ValidationError, match="Extra inputs"):
        monitor.PortfolioMonitorPromptInput(equity=1, cash=1, assets=state["assets"])
    text = user_text(monitor.build(state, escalate=["ethusd"]))
    assert text.count("rsi_14,") == text.count("## ETH-USD, escalated") == 1


def test_hundreds_of_positions_fit():
    prompt = monitor.build(a_state(300, ["1h"], positions=300))
    assert_sound(prompt)
    assert prompt.section("aggregates").omitted == 0
    assert "together: " in lines_of(prompt, "positions")[-1]
