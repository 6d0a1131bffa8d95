import json

import pytest
from fake_model import Say
from sample_replies import action, entry, judge_state, plan, recommendation, state, verdict


@pytest.fixture
def call(cli):
    def run(server, role, *flags):
        given = json.dumps(judge_state() if role == "judge" else state()).encode()
        return cli("call", role, "-", *server.flags(), *flags, stdin=given)

    return run


@pytest.mark.parametrize(
    ("role", "reply"),
    [("strategist", plan()), ("judge", verdict()), ("monitor", recommendation(action()))],
)
def test_a_valid_reply_is_printed_alone(serve, call, role, reply):
    done = call(serve(reply), role)
    assert (done.status, json.loads(done.out)) == (0, reply)
    assert done.err.splitlines()[-1].startswith("fake: valid; requests 1, repairs 0, tokens in ")


def test_the_page_never_goes_over_the_state(serve, cli, tmp_path):
    server, file = serve(plan()), tmp_path / "state.json"
    file.write_text(json.dumps(state()))
    done = cli("call", "strategist", file, *server.flags(), "--html", file)
    assert (done.status, server.requests) == (2, [])
    assert json.loads(file.read_text()) == state()


def test_it_sends_what_build_prints(serve, call, cli):
    server, flags = serve(plan()), ("--symbol", "solusd", "--budget", 2600, "--timeframes", "1h")
    account = json.loads(call(server, "strategist", *flags, "--json").out)
    built = cli("build", "strategist", "-", "--json", *flags, stdin=json.dumps(state()).encode())
    assert account["prompt"] == json.loads(built.out)
    assert server.requests[0].body["messages"] == account["prompt"]["messages"]
    assert (account["valid"], account["value"]) == (True, plan())


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (plan(entry(stop_loss_pct=None)), "invalid"),
        ("Buy \x1b[31mit \ud800all.", "unparsable"),
        (Say("{", ending="cut_off"), "cut_off"),
        (Say("No.", ending="refused"), "refused"),
        (Say(status=500), "error"),
    ],
)
def test_a_failure_exits_1_and_prints_no_decision(serve, call, step, status):
    server = serve(step)
    done = call(server, "strategist")
    assert (done.status, done.out) == (1, "")
    assert f"fake: {status.replace('_', ' ')};" in done.err
    assert "\x1b" not in done.err
    account = json.loads(call(server, "strategist", "--json").out)
    assert (account["valid"], account["status"], account["value"]) == (False, status, None)


def test_the_models_flags_reach_the_request(serve, call, tmp_path):
    server = serve(Say(status=500), plan())
    flags = "--fallback spare --reserve 900 --no-structured --set seed=7 --set effort=low"
    done = call(server, "strategist", *flags.split(), "--tools", "--html", tmp_path / "page.html")
    body = server.requests[1].body
    assert [body[key] for key in ("model", "max_tokens", "seed", "effort")] == [
        "spare",
        900,
        7,
        "low",
    ]
    assert (done.status, "response_format" in body, len(body["tools"])) == (0, False, 2)
    assert "trading strategist" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_assistant_answers_in_text(serve, call):
    server = serve("You hold SOL.")
    done = call(server, "assistant", "--question", "What do I hold?")
    assert (done.status, done.out) == (0, "You hold SOL.\n")
    assert "response_format" not in server.requests[0].body
    done = call(server, "assistant", "--question", "What do I hold?", "--compare")
    assert done.out == "# baseline\nYou hold SOL.\n# grounded\nYou hold SOL.\n"
    assert ["DOT-USD" in request.text for request in server.requests[1:]] == [False, True]


@pytest.mark.parametrize(
    ("role", "flags", "said"),
    [
        ("strategist", ["--window", "3000"], "window budget is 3000"),
        ("strategist", ["--base-url", "localhost"], "base URL"),
        ("strategist", ["--set", "temperature"], "--set"),
        ("strategist", ["--tools", "trade"], "'trade' is unknown"),
        ("strategist", ["--key-env", "NO_SUCH_KEY"], "NO_SUCH_KEY: is not set"),
        ("judge", ["--timeframes", "1h"], "--timeframes"),
        ("judge", ["--compare"], "--compare"),
        ("assistant", [], "--question"),
    ],
)
def test_bad_usage_exits_2_before_any_request(serve, call, role, flags, said):
    server = serve(plan())
    done = call(server, role, *flags)
    assert (done.status, done.out, server.requests) == (2, "", [])
    assert said in done.err


def test_an_unknown_model_names_the_flag_for_its_window(serve, cli):
    flags = "--model", "mystery", "--base-url", serve().url
    done = cli("call", "strategist", "-", *flags, stdin=json.dumps(state()).encode())
    assert (done.status, "--window" in done.err) == (2, True)
