import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_replies import (
    action,
    attribution,
    found,
    judge_state,
    recommendation,
    state,
    verdict,
)

from tradebrief import judge
from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.judge.verdict import ENTRY_CATEGORIES, Verdict

TEXT = json.dumps(verdict())


def constrained(**constraints):
    return verdict(constraints=constraints)


@pytest.mark.parametrize(
    "layout",
    [
        "NOTES:\nToo early.\nJSON:\n@",
        "NOTES: Too early. JSON: @",
        "**NOTES:** Too early.\n\n**JSON:**\n```json\n@\n```",
        "<think>NOTES: a draft</think>NOTES\uff1aToo early.\r\nJSON\uff1a@",
    ],
)
def test_the_notes_block_becomes_the_notes(layout):
    checked = check_verdict(layout.replace("@", TEXT), judge_state())
    assert checked.unwrap().to_dict() == verdict(notes="Too early.")
    assert found(checked) == []


NOTES = st.lists(
    st.sampled_from(
        ["JSON:", "NOTES:", "\n", " ", '{"score": 1}', "```", "<think>", "</think>", *'{"\\é*']
    )
)


@given(st.none() | st.text() | NOTES.map("".join), st.sampled_from(["json", "notes"]))
def test_a_written_verdict_reads_back_the_same(notes, form):
    original = Verdict.model_validate(verdict(notes=notes))
    text = original.to_text(form)
    checked = check_verdict(text)
    assert (checked.value, found(checked)) == (original, [])
    if form == "notes":
        _, data = text.split("JSON:")  # As the host reads it.
        assert json.loads(data) == original.to_dict()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("{}", "warning empty_verdict"),
        (f"NOTES: Too early.\n{TEXT}", "warning no_json_marker"),
        ('NOTES: One.\nJSON: {"notes": "Two."}', "warning rewritten /notes"),
        (verdict(score=101), "warning score_range /score"),
        ('{"score": NaN}', "error bad_value /score"),
        (
            constrained(disabled_categories=["other", "risk_off"]),
            "error category_dropped /constraints/disabled_categories/1",
        ),
        (
            constrained(disabled_categories=["reversal", "emergency_exit", *ENTRY_CATEGORIES[:3]]),
            "error category_dropped /constraints/disabled_categories/4",
        ),
        (
            constrained(min_trades_per_day=2, max_trades_per_day=1),
            "warning min_over_max /constraints/min_trades_per_day",
        ),
        (
            constrained(symbol_risk_multipliers={"SOL-USD": -1}),
            "warning negative_multiplier /constraints/symbol_risk_multipliers/SOL-USD",
        ),
        (
            constrained(symbol_risk_multipliers={"SOLUSD": 1}),
            "warning unknown_symbol /constraints/symbol_risk_multipliers/SOLUSD",
        ),
        (
            constrained(disabled_trigger_ids=["retired", "made_up"]),
            "warning unknown_trigger /constraints/disabled_trigger_ids/1",
        ),
        (verdict(attribution=attribution(evidence={})), "error no_evidence /attribution/evidence"),
        (
            verdict(attribution=attribution(recommended_action="policy_adjust")),
            "error action_mismatch /attribution/recommended_action",
        ),
        (
            verdict(
                attribution=attribution(recommended_action="replan", primary_attribution="safety")
            ),
            "error action_mismatch /attribution/recommended_action",
        ),
    ],
)
def test_one_fault_in_a_verdict_gives_one_finding(reply, expected):
    assert found(check_verdict(reply, judge_state())) == [expected]


def test_a_symbols_judge_may_disable_only_that_symbols_triggers():
    assert found(check_verdict(verdict(), judge_state(), symbol="sol/usd")) == []
    assert found(check_verdict(verdict(), judge_state(), symbol="dot/usd")) == [
        "warning unknown_trigger /constraints/disabled_trigger_ids/0"
    ]


def test_sound_recommendations():
    every = recommendation(
        action("set_mode", mode="conservative", evidence=["gross_exposure_pct"]),
        action("tighten_cohort_cap", cohort="alts", cap_pct=5, evidence=["/cohorts/alts: 10%"]),
        action("reduce_new_positions", reduce_by_pct=50),
        action("flatten_only"),
    )
    for reply in (every, recommendation()):
        assert found(check_recommendation(reply, state())) == []


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([action("set_mode")], "error missing_field /actions/0/mode"),
        ([action(mode="normal")], "warning unused_field /actions/0/mode"),
        ([action(evidence=[" "])], "error no_evidence /actions/0/evidence"),
        ([action(evidence=["/portfolio/luck"])], "error unknown_evidence /actions/0/evidence/0"),
        ([action(), action()], "error repeated_action /actions/1"),
        (
            [action("tighten_cohort_cap", cohort="alts", cap_pct=30)],
            "error cap_not_tighter /actions/0/cap_pct",
        ),
        ([action("buy")], "error bad_value /actions/0/kind"),
        (
            [action("tighten_cohort_cap", cohort="memes", cap_pct=5)],
            "error unknown_cohort /actions/0/cohort",
        ),
    ],
)
def test_one_fault_in_a_recommendation_gives_one_finding(actions, expected):
    assert found(check_recommendation(recommendation(*actions), state())) == [expected]


def test_typed_contracts_stand_for_their_states():
    expected = ["warning unknown_trigger /constraints/disabled_trigger_ids/0"]
    account, one = judge.read(judge_state()), judge.read(judge_state(), symbol="DOT-USD")
    assert found(check_verdict(verdict(), account)) == []
    assert found(check_verdict(verdict(), account, symbol="dotusd")) == expected
    assert found(check_verdict(verdict(), one)) == expected
    reply = recommendation(action("tighten_cohort_cap", cohort="alts", cap_pct=40))
    assert found(check_recommendation(reply, judge.monitor.read(state()))) == [
        "error cap_not_tighter /actions/0/cap_pct"
    ]


def test_a_cap_of_zero_is_tighter_than_any_but_zero():
    reply = recommendation(action("tighten_cohort_cap", cohort="alts", cap_pct=0))
    closed = state() | {"envelope": {"cohort_caps": {"alts": 0}}}
    assert found(check_recommendation(reply, state())) == []
    assert found(check_recommendation(reply, closed)) == [
        "error cap_not_tighter /actions/0/cap_pct"
    ]
