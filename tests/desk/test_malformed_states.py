"""What only shows a host's state does not stop at a fault in it, and still keeps the cut."""

import pytest

import tradebrief
from tradebrief import InputError, assistant, judge, monitor, strategist
from tradebrief.data.pointers import replaced
from tradebrief.testing import synthetic_judge_state, synthetic_state

LATER = {"time": "2031-01-01T00:00Z", "headline": "from the future"}
STRATEGISTS = ("/portfolio", "/assets/0/symbol", "/assets/1/indicators/0/close")
JUDGES = (
    "/summary/fills_since_last_judge/0/qty",
    "/summary/active_triggers/0",
    "/summary/market_structure",
    "/summary/indicator_context/BTC-USD",
    "/strategy_context/pairs/0",
)


def text_of(prompt):
    return "".join(message["content"] for message in prompt.messages)


@pytest.mark.parametrize("place", [*STRATEGISTS, *JUDGES])
def test_expand_shows_the_part_that_stops_a_build(place):
    role, make = (
        (judge, synthetic_judge_state) if place in JUDGES else (strategist, synthetic_state)
    )
    state = replaced(make(2), {place: ["odd"]})
    with pytest.raises(InputError):
        role.build(state)
    assert "odd" in text_of(tradebrief.expand(state, place))


@pytest.mark.parametrize("place", JUDGES)
def test_the_assistant_warns_of_a_malformed_judges_state_and_keeps_the_cut(place):
    state = replaced(synthetic_judge_state(2), {place: ["odd"]})
    state |= {"news": [LATER], "api_key": "hunter2"}
    prompt = assistant.build(state, "Any news or headline?")
    assert any("plain data" in warning and place in warning for warning in prompt.warnings)
    for text in (text_of(prompt), text_of(tradebrief.expand(state, "/"))):
        assert "from the future" not in text
        assert "hunter2" not in text


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("place", STRATEGISTS)
def test_a_malformed_strategists_state_with_a_later_record_is_refused(place, stated):
    state = replaced(synthetic_state(2), {place: ["odd"]}) | {"news": [LATER]}
    if not stated:
        del state["global_context"]["timestamp"]
    with pytest.raises(InputError, match=place):
        tradebrief.expand(state, "/news")


def test_a_decision_time_that_cannot_be_read_is_refused():
    state = replaced(synthetic_state(2), {"/global_context/timestamp": "soon"})
    with pytest.raises(InputError, match="/global_context/timestamp"):
        tradebrief.expand(state, "/")


@pytest.mark.parametrize("key", ["sizing_adjustments", "recommended_stance"])
def test_advice_in_a_shape_of_its_own_is_shown(key):
    state = synthetic_state(2)
    state["global_context"]["judge_feedback"]["strategist_constraints"][key] = ["halve all"]
    assert "halve all" in text_of(strategist.build(state))
    assert "halve all" in text_of(assistant.build(state, "What did the judge say?"))
    assert "other fields" in text_of(monitor.build(state))


def test_an_unreadable_time_never_moves_the_decision_later():
    state = replaced(
        synthetic_judge_state(2), {"/summary/fills_since_last_judge/0/timestamp": "03/05/2024"}
    )
    state["news"] = [{"time": "2024-04-20T09:00Z", "headline": "from the future"}]
    assert "from the future" not in text_of(tradebrief.expand(state, "/"))
    state["summary"] |= {"fills_since_last_judge": "none", "market_structure": {}}
    with pytest.raises(InputError, match="fills_since_last_judge"):
        tradebrief.expand(state, "/")
