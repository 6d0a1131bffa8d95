import asyncio
import json
import subprocess
import sys

import pytest
from fake_model import APIS, FakeModel
from manuals import ANSWER, QUESTION, chat, manual

from tradebrief import assistant
from tradebrief.assistant import Document
from tradebrief.testing import synthetic_state

STATE = synthetic_state()
TOOL_TURN = [
    {"role": "user", "content": "Price?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "f", "input": {}}]},
    {"role": "tool", "tool_call_id": "c1", "content": "seven and a half"},
    {"role": "assistant", "content": "7.5"},
]


def reader(request):
    return "It is 37 hours." if ANSWER in request.text else "I cannot tell."


@pytest.mark.parametrize("api", APIS)
def test_each_api_gets_the_history_with_its_tool_use_and_the_question_last(api):
    with FakeModel(reader) as server:
        result = assistant.call(
            STATE, QUESTION, server.model(api), docs=Document(manual(12)), history=TOOL_TURN
        )
    [request] = server.requests
    assert result.value == "It is 37 hours."
    assert request.text.endswith(f"seven and a half7.5{QUESTION}")
    assert json.dumps(request.body).count('"c1"') == 2


def test_the_prompt_shrinks_to_a_small_window():
    with FakeModel(reader) as server:
        model = server.model(window=2_000, reserve=300)
        result = asyncio.run(assistant.acall(STATE, QUESTION, model, docs=Document(manual(120))))
    assert result.value == "It is 37 hours."
    assert result.prompt.tokens.total <= 1_700


def test_a_comparison_sets_the_answers_side_by_side():
    with FakeModel(reader) as server:
        comparison = assistant.compare(STATE, QUESTION, server.model(), docs=Document(manual(12)))
    last = [side.strip() for side in str(comparison).splitlines()[-1].split("|")]
    assert last == ["It is 37 hours.", "I cannot tell."]
    assert comparison.to_dict()["baseline"]["answer"] == "I cannot tell."


@pytest.fixture
def ask(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "state.json").write_text(json.dumps(STATE))
    (tmp_path / "llms.txt").write_text(manual(60), encoding="utf-16", newline="\r\n")
    (tmp_path / "chat.json").write_text(json.dumps(chat(3)), encoding="utf-8-sig")
    flags = ("--question", QUESTION, "--docs", "llms.txt", "--history", "chat.json")
    return lambda command, *more: cli(command, "assistant", "state.json", *flags, *more)


def test_the_call_command_answers_and_compares(ask):
    with FakeModel(reader) as server:
        assert ask("call", *server.flags())[:2] == (0, "It is 37 hours.\n")
        assert ask("call", "--baseline", *server.flags())[:2] == (0, "I cannot tell.\n")
        both = ask("call", "--compare", *server.flags()).out
    assert "It is 37 hours." in both
    assert "I cannot tell." in both


def test_the_build_command_builds_what_the_library_does(ask):
    flags = ("--style", "concise", "--timezone", "Asia/Tokyo", "--without", "markets")
    done = ask("build", *flags, "--at", "2024-03-06", "--budget", 3_000, "--json")
    expected = assistant.build(
        STATE,
        QUESTION,
        docs=Document(manual(60), name="llms.txt"),
        history=chat(3),
        style="concise",
        timezone="Asia/Tokyo",
        flags={"markets": False},
        now="2024-03-06",
        budget=3_000,
    )
    assert json.loads(done.out) == expected.to_dict()


def test_the_build_command_compares(ask):
    assert ask("build", "--compare").out.split()[:3] == ["tokens", "grounded", "baseline"]
    sides = json.loads(ask("build", "--compare", "--json").out)
    assert sides["baseline"] == json.loads(ask("build", "--baseline", "--json").out)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--question", " "), "question: is empty"),
        (("--docs", "none.txt"), "none.txt: cannot be read"),
        (("--history", "state.json"), "state.json: expected a JSON list"),
        (("--budget", 50), "raise it to at least"),
    ],
)
def test_the_build_command_refuses_in_one_line(ask, flags, message):
    done = ask("build", *flags)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_another_roles_command_imports_nothing_of_the_assistant():
    script = (
        "import argparse, sys; from tradebrief.cli import assistant, build\n"
        "build.add_arguments(parser := argparse.ArgumentParser())\n"
        "assistant.request_of(parser.parse_args(['judge', 'state.json']), {})\n"
        "print([name for name in sys.modules if name.startswith('tradebrief.assistant')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("flags", [("--baseline",), ("--html", "page.html")])
def test_a_flag_that_a_comparison_would_ignore_is_refused(ask, flags):
    done = ask("build", "--compare", *flags)
    assert (done.status, done.out) == (2, "")
    assert flags[0] in done.err
