import runpy
from pathlib import Path

import pytest
from fake_model import FakeModel, Say

from tradebrief import InputError, count_tokens, fit, sections

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    path = EXAMPLES / f"{name}_agent.py"
    assert len(path.read_text().splitlines()) < 40
    return runpy.run_path(str(path))


def test_the_news_agent_sees_some_of_everything_and_nothing_from_the_future(capsys):
    prompt = run("news")["prompt"]
    printed = capsys.readouterr().out
    assert 1_800 < prompt.tokens.total <= 2_000
    assert all(entry.shown for entry in prompt.sections)
    assert all(fact in printed for fact in ("2024-03-01T11:00Z,", "update 0", "Round 40: the bear"))
    assert not any(leak in printed for leak in ("2024-03-01T12:00Z,", "update 1", "resigned"))


def test_the_fundamentals_agent_asks_for_its_own_schema():
    prompt = run("fundamentals")["prompt"]
    assert prompt.tokens.total <= 800
    assert "action: buy|hold|sell, conviction: num >=0 <=1" in prompt.prefix
    assert prompt.section("fundamentals").total == 500
    assert prompt.section("macro").form == "full"


def test_the_langgraph_agent_sends_its_task_and_newest_prices_within_budget(monkeypatch, capsys):
    rounds = [Say(calls=[("prices", {"symbol": f"PEER{n}"})]) for n in range(5)]
    with FakeModel(*rounds, "hold") as server, monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.setenv("MODEL", "scripted")
        run("langgraph")
    assert capsys.readouterr().out == "hold\n"
    assert len(server.requests) == 6
    for number, request in enumerate(server.requests[1:]):
        system, task, *_, call, result = request.body["messages"]
        assert 1_100 < count_tokens(request.text) <= 1_500
        assert "update 1" in system["content"]
        assert "update 2" not in request.text
        assert task["content"] == "Rate ACME against its peers."
        assert f"PEER{number}" in call["tool_calls"][0]["function"]["arguments"]
        assert "\n2024-02-29,187.25\n[omitted " in result["content"]


def test_a_flag_is_set_per_agent_and_overridden_per_task():
    names = run("fundamentals")
    role, data = names["ANALYST"], names["FUNDAMENTALS"]

    def build(role, **flags):
        return fit(role.sections(data, flags), 800)

    without = build(role.remove("macro"))
    assert build(role) == without
    assert build(role.switch(macro=True), macro=False) == without
    assert build(role, macro=True) == build(role.switch(macro=True)) != without
    with pytest.raises(InputError, match="has no 'marco'; it has task, reply"):
        build(role, marco=True)


def test_a_reply_schema_needs_a_model_class():
    with pytest.raises(InputError, match="pydantic model class"):
        sections.reply_schema({"type": "object"})
