import json

import pytest

from tradebrief import Budget, BudgetError
from tradebrief.evaluation.layouts import FRAMING, LAYOUTS, Task, build, count
from tradebrief.evaluation.scoring import score
from tradebrief.testing import synthetic_desk, synthetic_judge_state, synthetic_state

RIVALS = [name for name in LAYOUTS if name != "tradebrief"]
STATE = synthetic_state(2)
DESK = synthetic_desk(1, ["1h"], positions=1)


def made(layout, state, total):
    prompt = build(state)
    symbol = prompt.meta["symbol"]
    text = LAYOUTS[layout](Task(state, symbol, Budget(total), prompt.prefix))
    assert text.system.startswith(prompt.prefix)
    return text, score(state, symbol, text.read())


@pytest.mark.parametrize("layout", RIVALS)
@pytest.mark.parametrize(
    "state", [STATE, synthetic_judge_state(3), DESK], ids=["strategist", "judge", "desk"]
)
def test_with_room_every_rival_keeps_every_fact(layout, state):
    assert made(layout, state, 100_000)[1].facts_kept == 1


@pytest.mark.parametrize("layout", RIVALS)
def test_a_rival_uses_its_budget_and_no_more(layout):
    kept = []
    for total in (1_400, 1_800, 2_200):
        text, result = made(layout, STATE, total)
        assert total - 100 < count(text.system) + count(text.user) + FRAMING <= total
        kept.append(result.facts_kept)
    assert 0 < kept[0] <= kept[1] <= kept[2] < 1
    assert kept[0] < kept[2]


@pytest.mark.parametrize("layout", RIVALS)
def test_a_budget_under_the_instructions_is_refused(layout):
    with pytest.raises(BudgetError):
        made(layout, STATE, 300)


@pytest.mark.parametrize("total", range(1_500, 1_507))
def test_json_is_cut_only_after_whole_values(total):
    [shot] = json.loads(made("cut JSON", STATE, total)[0].user)["assets"][0]["indicators"]
    assert len(shot) > 10
    assert shot.items() <= STATE["assets"][0]["indicators"][0].items()


@pytest.mark.parametrize("layout", ["ranked JSON", "TOON", "priompt"])
def test_ranked_rivals_keep_the_rules_and_their_inputs_first(layout):
    result = made(layout, STATE, 2_000)[1]
    assert result.lost_by_kind.keys() == {"indicator"}
    assert result.rules_agreed == 1
