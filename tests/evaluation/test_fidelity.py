"""The measure must be able to fail: each kind of damage to a text has to lower the score."""

import copy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradebrief import BudgetError, InputError, judge, strategist
from tradebrief.evaluation import Fact, facts_of, fidelity, read_back
from tradebrief.evaluation.facts import is_kept
from tradebrief.evaluation.questions import is_right, question
from tradebrief.evaluation.scoring import score, user_text
from tradebrief.testing import synthetic_desk, synthetic_judge_state, synthetic_state

SYMBOL = "BTC-USD"
PULLBACK = Fact("trigger", "entry_rule", "btc_usd_pullback")


@pytest.fixture
def state():
    made = copy.deepcopy(synthetic_state(3, positions=3, recommend=False))
    for shot, rsi in zip(made["assets"][0]["indicators"], (54.9, 47.1), strict=True):
        shot["rsi_14"] = rsi
    return made


def text_of(state):
    return user_text(strategist.build(state, symbol=SYMBOL))


def damaged(state, pattern, replacement):
    text, changes = re.subn(pattern, replacement, text_of(state), flags=re.MULTILINE)
    assert changes
    return score(state, SYMBOL, read_back(text))


def test_a_whole_prompt_keeps_facts_of_every_kind(state):
    result = fidelity(state, strategist.build(state, symbol=SYMBOL))
    assert (result.facts_kept, result.rules_agreed) == (1, 1)
    kinds = {fact.kind for fact in result.facts}
    assert kinds == {
        "limit",
        "position",
        "room",
        "allowed",
        "order",
        "level",
        "trigger",
        "indicator",
    }
    assert len(result.facts) > 180
    assert len(result.rules) == 9


def test_swapped_columns_are_caught(state):
    result = damaged(state, "^field,1h,4h$", "field,4h,1h")
    assert Fact("indicator", "rsi_14", SYMBOL, "1h") in result.lost
    assert result.facts_kept < 0.7
    assert PULLBACK in result.changed


def test_swapped_rows_are_caught(state):
    result = damaged(
        state, r"^(macd_hist|adx_14),", lambda m: "adx_14," if "m" in m[1] else "macd_hist,"
    )
    assert {fact.name for fact in result.lost} == {"macd_hist", "adx_14"}


def test_values_under_another_symbol_do_not_count(state):
    result = damaged(state, f"^## {SYMBOL} ", "## ETH-USD ")
    assert result.lost_by_kind.keys() == {"level", "indicator"}


@pytest.mark.parametrize(
    ("pattern", "replacement", "lost"),
    [
        (r"^(ETH-USD,\w+),[-\d.]+,", r"\1,null,", Fact("position", "quantity", "ETH-USD")),
        (r"(of 70, room) \S+", r"\1 70", Fact("room", "max_portfolio_exposure_pct", "account")),
        (r"^ETH-USD,(long|short),", "ETH-USD,flat,", Fact("position", "quantity", "ETH-USD")),
        (r"position_qty=\S+", "position_qty=7", Fact("position", "quantity", SYMBOL)),
        (r"exposure_pct=12\.5", "exposure_pct=12.501", Fact("limit", "max_symbol_exposure_pct")),
        (r"nearest_support=\S+", "", Fact("level", "nearest_support", SYMBOL)),
        (r"^rsi_14,54\.9", "rsi_14,55", Fact("indicator", "rsi_14", SYMBOL, "1h")),
        (
            r"(pullback \| timeframe=1h direction=)long",
            r"\1short",
            PULLBACK._replace(name="direction"),
        ),
    ],
)
def test_one_wrong_value_loses_just_that_fact(state, pattern, replacement, lost):
    assert damaged(state, pattern, replacement).lost == (lost,)


@pytest.mark.parametrize("change", [("^veto: No ", "veto: "), ("^veto:", "must_fix:")])
def test_a_reworded_order_is_lost(state, change):
    assert damaged(state, *change).lost_by_kind == {"order": 1}


def test_a_flipped_rule_is_caught(state):
    result = damaged(state, "close > sma_medium", "close < sma_medium")
    assert result.lost == result.changed == (PULLBACK,)


def test_correct_rounding_across_a_threshold_changes_the_rule(state):
    state["assets"][0]["indicators"][0]["rsi_14"] = 55.004
    assert not fidelity(state, strategist.build(state, symbol=SYMBOL)).changed
    # The position is open, so the rule as a whole is false on both sides.
    result = damaged(state, r"^rsi_14,55\.004", "rsi_14,55")
    assert (result.lost, result.changed) == ((), (PULLBACK,))


def test_a_missing_value_is_no_agreement_though_null_gives_the_same_outcome(state):
    state["assets"][0]["indicators"][0]["adx_14"] = 40.0  # The rule asks for adx_14 < 22.
    result = damaged(state, r"^adx_14,.*\n", "")
    assert result.changed == (PULLBACK._replace(subject="btc_usd_band_buy"),)


def test_an_empty_text_keeps_nothing(state):
    result = score(state, SYMBOL, read_back(""))
    assert (result.facts_kept, result.rules_agreed) == (0, 0)


def test_no_rules_is_no_score(state):
    state["previous_triggers"] = []
    assert fidelity(state, strategist.build(state, symbol=SYMBOL)).rules_agreed is None


def test_nulls_and_later_data_are_no_facts(state):
    first, second = state["assets"][0]["indicators"]
    first |= {"adx_14": None, "macd": float("nan")}
    second["as_of"] = "2099-01-01T00:00Z"
    named = {(fact.name, fact.timeframe) for fact in facts_of(state, SYMBOL)}
    assert ("rsi_14", "1h") in named
    assert not named & {("adx_14", "1h"), ("macd", "1h"), ("rsi_14", "4h")}
    assert not fidelity(state, strategist.build(state, symbol=SYMBOL)).lost


def test_awkward_spellings_read_back(state):
    state["portfolio"]["positions"] = {"btc/usd": "-0.5", "A,B": 2}
    state["risk_params"] |= {"hedge": True, "note": 'say "no" = stop'}
    state["assets"][0]["indicators"][0] |= {"my field": 1.25, "a=b": 3.5, "label": "x, y"}
    state["previous_triggers"][0] |= {"id": "dip | buy 2", "category": None}
    state["global_context"]["strategist_constraints"]["vetoes"] = "Two\nlines.  Two gaps."
    result = fidelity(state, strategist.build(state, symbol=SYMBOL))
    assert Fact("trigger", "direction", "dip | buy 2") in result.facts
    assert result.lost == ()


@pytest.mark.parametrize("symbol", [None, SYMBOL])
def test_a_judge_is_measured_too(symbol):
    state = synthetic_judge_state(3, positions=3)
    prompt = judge.build(state, symbol=symbol)
    assert fidelity(state, prompt).facts_kept == 1
    swapped = user_text(prompt).replace("close,nearest_support", "nearest_support,close")
    assert score(state, symbol, read_back(swapped)).lost_by_kind.keys() == {"level", "indicator"}


@pytest.mark.parametrize("prefix", ["t", "my rule ", "a(b)"])
def test_a_judges_trigger_reads_back_though_its_id_does_not_name_its_symbol(prefix):
    state = synthetic_judge_state(3)
    for number, trigger in enumerate(state["summary"]["active_triggers"]):
        trigger["id"] = f"{prefix}{number}"
    assert fidelity(state, judge.build(state, symbol=SYMBOL)).lost == ()


def test_a_prompt_of_another_role_is_refused(state):
    with pytest.raises(InputError, match="strategist's prompt"):
        fidelity(state, judge.monitor.build(state))


@pytest.mark.parametrize(
    ("name", "raw", "shown", "kept"),
    [
        ("close", 101.2349, 101.23, True),
        ("close", 101.2349, 101.2, False),
        ("close", 101.2349, 101.24, False),
        ("rsi_14", 54.949, 54.9, True),
        ("macd", 1e-9, 0.0, False),
        ("macd", 0.0, 1e-300, False),
        ("macd", -0.5, 0.5, False),
        ("macd", 0.5, None, False),
        ("macd", float("inf"), 1e308, False),
    ],
)
def test_only_the_promised_rounding_is_forgiven(name, raw, shown, kept):
    assert is_kept(Fact("indicator", name), raw, shown) is kept


@given(seed=st.integers(0, 999), budget=st.integers(1_300, 4_000))
def test_a_tight_budget_omits_facts_and_never_misstates_one(seed, budget):
    state = synthetic_state(2, ("15m", "1h", "4h"), seed=seed)
    try:
        prompt = strategist.build(state, budget=budget)
    except BudgetError:
        return
    assert not set(fidelity(state, prompt).lost) & read_back(user_text(prompt)).keys()


@given(
    st.lists(
        st.sampled_from(
            [
                "\n## Positions\n",
                "\n## X indicators\n",
                "field,",
                "symbol,",
                '"',
                "\n",
                " | ",
                "\n## Active triggers\n",
            ]
        )
        | st.text(max_size=5)
    )
)
def test_any_text_reads_as_scalars(parts):
    assert {type(value) for value in read_back("".join(parts)).values()} <= {float, str}


@pytest.mark.parametrize("symbol", ["BTC-USD", "ETH-USD", "XRP-USD"])
def test_a_desk_is_measured_with_its_stops_orders_costs_and_mandate(symbol):
    desk = synthetic_desk(5, positions=4).model_dump()
    desk["mandate"] = {"directions": ["short"], "directives": ["Be flat by 20:00."]}
    desk["positions"] = [*desk["positions"], {"symbol": "ETH-USD", "quantity": -3, "stop": 90}]
    result = fidelity(desk, strategist.build(desk, symbol=symbol))
    assert (result.lost, result.changed) == ((), ())
    wanted = {("position", "stop"), ("allowed", "directions"), ("order", "directive")}
    assert wanted <= {(fact.kind, fact.name) for fact in result.facts}
    assert Fact("position", "stop", "ETH-USD #2") in result.facts


def test_a_scale_is_read_and_a_wrong_one_is_caught():
    desk = synthetic_desk(5, ["1h"], positions=4)
    text = user_text(strategist.build(desk, symbol="XRP-USD"))
    assert "(* rows x1e-6)" in text
    assert not score(desk, "XRP-USD", read_back(text)).lost
    lost = score(desk, "XRP-USD", read_back(text.replace("x1e-6", "x1e-5"))).lost
    assert {"close", "atr_14"} <= {fact.name for fact in lost}
    assert "rsi_14" not in {fact.name for fact in lost}


def test_what_can_be_sold_is_lost_if_it_rounds_up():
    held = Fact("position", "quantity", SYMBOL)
    assert [is_kept(held, 1.23459, shown) for shown in (1.2345, 1.2346, 1.2344)] == [1, 0, 0]


@pytest.mark.parametrize(
    ("fact", "raw", "right", "wrong"),
    [
        (Fact("room", "max_leverage", SYMBOL), 2.129, "2.12", "5"),
        (Fact("room", "max_leverage", SYMBOL), "breached", "Breached.", "0.4"),
        (Fact("position", "stop", SYMBOL), 96.25, "The stop is 96.25", "unknown"),
        (Fact("allowed", "directions"), "short", "short", "long or short"),
        (Fact("allowed", "directions"), "long short", "Long and short.", "long"),
    ],
)
def test_a_traders_questions_are_marked(fact, raw, right, wrong):
    assert fact.name in question(fact)
    assert (is_right(fact, raw, right), is_right(fact, raw, wrong)) == (True, False)


def test_peers_that_breach_one_limit_share_a_line_and_are_all_read():
    state = copy.deepcopy(synthetic_state(12, ["1h"], positions=12))
    state["risk_params"]["max_symbol_exposure_pct"] = 0.01
    prompt = strategist.build(state)
    result = fidelity(state, prompt)
    assert prompt.section("limit_use").text.count("BREACHED by") == 2
    assert (sum(fact.kind == "room" for fact in result.facts), result.lost) == (13, ())
