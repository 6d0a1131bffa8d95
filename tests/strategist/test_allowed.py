"""What is in force for a decision, and how the prompt says it."""

from tradebrief import strategist
from tradebrief.strategist.allowed import in_force, vetoed_categories
from tradebrief.strategist.contract import briefing_of


def desk(**fields):
    bars = [{"timeframe": t, "as_of": "2026-03-02T12:00Z", "close": 100.0} for t in ("1h", "4h")]
    return {
        "desk": 1,
        "time": "2026-03-02T12:00Z",
        "account": {"equity": 10_000},
        "markets": [{"symbol": "ACME", "snapshots": bars}],
        **fields,
    }


def briefing(**fields):
    return briefing_of(strategist.read(desk(**fields)))


def test_the_strictest_of_mandate_mode_and_judge_is_in_force():
    judge = {
        "max_trades_per_day": 2,
        "disabled_categories": ["reversal"],
        "symbol_risk_multipliers": {"acme": 0.5},
        "risk_mode": "emergency",
    }
    mandate = {"directions": ["short"], "max_trades_per_day": 4, "size_multipliers": {"*": 0.8}}
    rules = in_force(
        briefing(advice=[{"constraints": judge}], mandate=mandate, portfolio_mode="conservative")
    )
    assert (rules.mode, rules.directions, rules.max_trades_per_day) == ("emergency", ("short",), 2)
    assert (rules.disabled_categories, rules.size_multiplier("ACME")) == (("reversal",), 0.5)


def test_a_veto_steers_routing_only_where_it_spells_a_category():
    vetoes = ["No Volatility_Breakout entries.", "No mean reversion or other fades."]
    given = briefing(advice=[{"vetoes": vetoes}])
    assert vetoed_categories(given) == {"volatility_breakout"}
    assert in_force(given).disabled_categories == ()
