import json

import pytest

from tradebrief.retrieval.lint import lint

RULE = "Never risk more than the limit allows on one trade."
INLINE = "---\ninline-required: true\nrole: {}\nreason: a hard rule\n---\n"
PLAYBOOK = "---\ntype: playbook\n---\n"


def test_our_own_text_passes_with_its_real_fixed_costs(cli):
    done = cli("lint", "--json")
    result = json.loads(done.out)
    assert (done.status, result["problems"]) == (0, [])
    assert set(result["fixed_tokens"]) == {"strategist", "judge", "monitor", "assistant"}
    assert cli("lint", "--budget", result["fixed_tokens"]["strategist"] - 1).status == 1


def test_a_clean_folder_in_the_hosts_format_passes(documents, write, cli):
    twin = (documents / "washout.md").read_text().replace("Buy only after", "Sell only before")
    write(
        {"twin.md": twin, "README.md": "Our playbooks.", "rules.md": INLINE.format("judge") + RULE}
    )
    assert cli("lint", documents).status == 0


@pytest.mark.parametrize(
    ("files", "place", "code"),
    [
        ({"a.md": RULE}, "a.md:1", "unmarked-inline"),
        ({"prompts/a.md": PLAYBOOK + RULE}, "a.md:1", "unmarked-inline"),
        ({"a.md": "---\ntitle: A\ninline: true\n---\nx"}, "a.md:1", "unmarked-inline"),
        ({"a.md": "---\ninline-required: false\n---\nx"}, "a.md:1", "unmarked-inline"),
        (
            {"a.md": INLINE.format("judge") + RULE, "b.md": f"{PLAYBOOK}# H\n- {RULE.upper()}"},
            "b.md:5",
            "duplicate-text",
        ),
        ({"a.md": f"{PLAYBOOK}{RULE}\n\n{RULE.replace(' ', '  ')}"}, "a.md:6", "duplicate-text"),
        ({"a.md": "---\ntitle: A\nrules: [rsi_15]\n---\nx"}, "a.md:1", "unknown-identifier"),
        ({"a.md": PLAYBOOK + "entry_rule: `rsi_15 > 1`"}, "a.md:4", "unknown-identifier"),
        ({"a.md": PLAYBOOK + '"exit_rule": "abs(macd) > 1"'}, "a.md:4", "bad-rule"),
        (
            {"range_long.md": "---\ntype: strategy\n---\nentry_rule `macd > 0`"},
            "range_long.md:4",
            "bad-rule",
        ),
        ({"a.md": PLAYBOOK + "Exit on force_flatten."}, "a.md:4", "forbidden-name"),
        ({"a.md": "---\ntitle: A\nrules: [sweep_low_reclaim]\n---\nx"}, "a.md:1", "forbidden-name"),
        ({"a.md": INLINE.format("judge") + "word " * 1_001}, "judge", "over-budget"),
        ({"a.md": INLINE.format("jduge") + "x"}, "a.md: role", "unreadable"),
        ({"a.md": PLAYBOOK + "date: 1/2/2024"}, "a.md:4", "unreadable"),
    ],
)
def test_each_fault_fails_by_place(files, place, code, write, cli):
    done = cli("lint", write(files))
    assert done.status == 1
    assert f"{place}: {code}: " in done.out
    assert done.out.endswith("problems: 1\n")


def test_roles_that_never_share_a_prompt_may_share_a_rule(write):
    folder = write({f"{role}.md": INLINE.format(role) + RULE for role in ("judge", "monitor")})
    assert lint(folder).problems == ()


def test_your_own_indicators_can_be_declared(write, cli):
    folder = write({"a.md": "---\ntitle: A\nidentifiers: [funding, tf_4h_funding]\n---\nx"})
    assert cli("lint", folder).status == 1
    assert cli("lint", folder, "--known", "funding").status == 0


@pytest.mark.parametrize(
    ("text", "engine", "name"),
    [
        ("Trail once mfe_r passes 2.", "host", "mfe_r"),
        ("Put the stop at candle_low.", "standard", "candle_low"),
        ('"target_anchor_type": "htf_5d_high"', "host", "htf_5d_high"),
        ("entry_rule `close > open`", "host_paper", "open"),
    ],
)
def test_an_engine_holds_references_to_what_its_rules_offer(text, engine, name, write, cli):
    folder = write({"a.md": f"{PLAYBOOK}An open trade under htf_5d_high.\n{text}"})
    assert cli("lint", folder).status == 0
    done = cli("lint", folder, "--engine", engine)
    assert f"a.md:5: forbidden-name: the rules do not allow {name};" in done.out
    assert done.out.endswith("problems: 1\n")
    assert cli("lint", folder, "--engine", engine, "--known", name).status == 0
