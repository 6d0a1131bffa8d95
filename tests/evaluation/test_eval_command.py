import gzip
import json

import pytest

from tradebrief.testing import synthetic_judge_state, synthetic_state

STATES = [synthetic_state(2, ("1h",), seed=seed) for seed in range(2)]
LINES = "".join(json.dumps(state) + "\n" for state in STATES)


@pytest.fixture
def file(tmp_path):
    def write(content=LINES, name="states.jsonl"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def rows(done, layout="tradebrief"):
    assert done.status == 0, done.err
    return [row for row in json.loads(done.out)["fidelity"] if row["layout"] == layout]


def test_each_budget_gets_a_row_and_a_refusal_keeps_nothing(cli, file):
    none, some, whole = rows(cli("eval", file(), "--budgets", "100,1700,lean", "--json"))
    assert (none["refused"], none["facts_kept"], none["rules_agreed"]) == (2, 0, 0)
    assert 0 < some["facts_kept"] < 1
    assert some["mean_tokens"] <= 1_700
    assert "states.jsonl:1: lost" in some["examples"][0]
    assert (whole["facts_kept"], whole["rules_agreed"], whole["overruns"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.txt", LINES.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("a.json.gz", gzip.compress(json.dumps(STATES, indent=1).encode("utf-8-sig"), mtime=0)),
        ("a.jsonl", json.dumps(STATES, indent=1)),
        ("a.json", "".join(f"\ufeff{line}\n" for line in LINES.splitlines())),
    ],
    ids=["gzipped lines", "lines by another name", "a list", "a list named as lines", "joined"],
)
def test_every_way_to_save_states_gives_the_same_result(cli, file, name, content):
    flags = ("--budgets", "lean", "--json")
    assert rows(cli("eval", file(content, name), *flags)) == rows(cli("eval", file(), *flags))


def test_a_state_with_no_pick_is_measured_for_the_account_and_each_symbol(cli):
    state = json.dumps(synthetic_state(2, recommend=False)).encode()
    flags = ("-", "--budgets", "lean", "--json")
    assert rows(cli("eval", *flags, stdin=state))[0]["prompts"] == 3
    assert rows(cli("eval", *flags, "--symbol", "eth/usd", stdin=state))[0]["prompts"] == 1


def test_the_table_and_the_plot_show_both_roles_and_every_layout(cli, file, tmp_path):
    judged = file(json.dumps(synthetic_judge_state(1), indent=2), "judge.json")
    plot = tmp_path / "new" / "kept.svg"
    done = cli("eval", file(), judged, "--budgets", "4000,1600", "--peers", "--plot", plot)
    for word in ("strategist", "judge", "tradebrief", "ranked JSON", "TOON", "priompt"):
        assert word in done.out
        assert word.lower() in plot.read_text().lower()
    assert "The first losses at 1600:" in done.out


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", (), "holds no state"),
        (LINES + "{oops\n", (), "states.jsonl:3: not valid JSON at column 2"),
        ('{"a": 1}', (), "states.jsonl:1: /assets: is missing"),
        ('{"assets": [{"symbol": "A"}]}', (), "/assets/0/indicators: is missing"),
        (LINES, ("--symbol", "nope"), "'nope' is unknown"),
        (LINES, ("--budgets", "0"), "positive"),
        (LINES, ("--budgets", "roomy"), "'roomy' is unknown"),
        (LINES, ("--plot", "a.gif"), "end the name"),
        (LINES, ("--plot", "a.svg"), "needs totals"),
        (LINES, ("--model", "m", "--budgets", "2000,3000"), "one budget"),
        (LINES, ("--model", "m", "--peers"), "--peers"),
        (LINES, ("--model", "m", "--questions", "-1"), "--questions"),
        (LINES, ("--model", "m", "--questions", "0", "--decisions", "0"), "nothing is asked"),
        (LINES, ("--model", "m", "--minutes", "nan"), "--minutes"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_bad_input_names_the_place(cli, file, content, flags, message):
    done = cli("eval", file(content), "--budgets", "lean", *flags)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_peers_are_measured_on_any_state_that_builds(cli, file):
    torn = synthetic_state(1, ("1h",))
    torn["global_context"]["instrument_recommendation"]["thesis"] = "Half an emoji: \ud83d"
    states = file(json.dumps([torn, {"summary": {}}]), "states.json")
    done = cli("eval", states, "--budgets", "lean", "--peers", "--json")
    for layout in ("TOON", "priompt"):
        assert [row["facts_kept"] for row in rows(done, layout)] == [1, None]
