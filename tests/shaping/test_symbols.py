from functools import partial

import pytest
from states import a_judge_state, a_state

from tradebrief import InputError, judge, monitor, strategist

BUILDS = [
    monitor.build,
    partial(strategist.build, symbol="BTC-USD"),
    partial(strategist.build, mode="multi_symbol_compact"),
]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("escalate", "problem"),
    [([5], "should be text"), (5, "should be a list"), (["XYZ"], "'XYZ' is unknown")],
)
def test_every_role_refuses_the_same_escalations(build, escalate, problem):
    with pytest.raises(InputError, match=f"^escalate: {problem}"):
        build(a_state(), escalate=escalate)


@pytest.mark.parametrize("build", BUILDS[:2])
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (None, []),
        ("ethusd", ["ETH-USD"]),
        (("ETH-USD", "eth/usd"), ["ETH-USD"]),
        ({"SOL-USD", "ETH-USD"}, ["ETH-USD", "SOL-USD"]),
    ],
)
def test_every_role_reads_the_same_escalations(build, given, meant):
    assert build(a_state(), escalate=given) == build(a_state(), escalate=meant)


def test_a_symbol_that_is_not_text_is_refused_beside_a_contract():
    with pytest.raises(InputError, match=r"^symbol: should be text"):
        judge.build(judge.read(a_judge_state(), symbol="BTC-USD"), symbol=5)
