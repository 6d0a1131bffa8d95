import json

import pytest
from regression.scenarios import FIGURES, SCENARIOS, SNAPSHOTS, built, figures, snapshot

REMEDY = "if you meant it, run `python tests/regression/scenarios.py` and review the diff"

every_scenario = pytest.mark.parametrize("name", SCENARIOS)


def recorded(name):
    return json.loads(FIGURES.read_text())[name]


@every_scenario
def test_tokens_do_not_grow(name):
    assert figures(name)["tokens"] <= recorded(name)["tokens"], REMEDY


@every_scenario
def test_fidelity_does_not_fall_at_a_tight_budget(name):
    now, before = figures(name)["tight"], recorded(name)["tight"]
    assert (now["facts"], now["rules"]) == (before["facts"], before["rules"]), REMEDY
    assert now["facts_lost"] <= before["facts_lost"], REMEDY
    assert now["rules_changed"] <= before["rules_changed"], REMEDY


@every_scenario
def test_the_default_budget_loses_nothing_whatever_was_recorded(name):
    now = figures(name)["default"]
    assert now["facts"] > 0
    assert (now["facts_lost"], now["rules_changed"]) == (0, 0)


@every_scenario
def test_the_text_is_as_reviewed(name):
    for file, text in snapshot(name).items():
        assert text == (SNAPSHOTS / file).read_text(encoding="utf-8"), REMEDY


def test_the_mixed_symbols_get_three_templates():
    names = [name for name in SCENARIOS if name.startswith("strategist_3_mixed_")]
    assert len({built(name)[1].meta["template_id"] for name in names}) == 3
