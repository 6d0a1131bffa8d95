"""A larger budget never loses a decision-critical fact that a smaller one kept."""

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tradebrief import BudgetError, judge, monitor, strategist
from tradebrief.evaluation import facts_of, read_back
from tradebrief.testing import judge_states, states

LADDERS = st.lists(st.integers(1, 200), min_size=12, max_size=12)
few = settings(max_examples=12, phases=[Phase.generate])  # Shrinking a state takes minutes.


def assert_only_gains(build, found, strides):
    try:
        total = build(1).tokens.total
    except BudgetError as refusal:
        total = refusal.minimum
    before = set()
    for stride in strides:
        now = found(build(total := total + stride))
        assert not before - now, total
        before = now


def facts(state, prompt):
    wanted = facts_of(state, prompt.meta["symbol"]).keys()
    return wanted & read_back(prompt.messages[-1]["content"]).keys()


@few
@given(states(), st.sampled_from(["symbol_local_preferred", "multi_symbol_compact"]), LADDERS)
def test_the_strategist(state, mode, strides):
    symbol = state["assets"][0]["symbol"]
    assert_only_gains(
        lambda total: strategist.build(state, symbol=symbol, mode=mode, budget=total),
        lambda prompt: facts(state, prompt),
        strides,
    )


@few
@given(judge_states(), st.booleans(), LADDERS)
def test_the_judge(state, alone, strides):
    symbol = state["summary"]["active_triggers"][0]["symbol"] if alone else None
    assert_only_gains(
        lambda total: judge.build(state, symbol=symbol, budget=total),
        lambda prompt: facts(state, prompt),
        [1 + stride // 3 for stride in strides * 2],
    )


@few
@given(states(), LADDERS)
def test_the_monitor(state, strides):
    def rows(prompt):
        lines = prompt.messages[-1]["content"].splitlines()
        return {line for line in lines if not line.startswith(("#", "[omitted"))}

    steps = [1 + stride // 3 for stride in strides]
    assert_only_gains(lambda total: monitor.build(state, budget=total), rows, steps)
