import json
import re
from pathlib import Path

import pytest

import tradebrief
from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.prompts.counting import count_tokens
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.section import Section
from tradebrief.retrieval import Conditions, explain, route
from tradebrief.retrieval.audience import MARK, REPLIES, Audience, tailored
from tradebrief.retrieval.indexing import read_sources
from tradebrief.retrieval.lint import rules_in
from tradebrief.retrieval.store import LIBRARY, library_archive
from tradebrief.rules import RuleError, is_known, parse
from tradebrief.rules.identifiers import MISSPELLINGS
from tradebrief.rules.templates import ALWAYS_ALLOWED, TEMPLATES
from tradebrief.strategist import plan
from tradebrief.strategist.check import check_plan

ARCHIVE = library_archive()
SOURCES = {source.document.id: source for source in read_sources(LIBRARY)[0]}


def test_the_templates_are_the_hosts():
    documents = [s.document for s in SOURCES.values() if s.document.scope.kind == "strategy"]
    assert all(document.timeframes for document in documents)
    assert {d.id for d in documents} == set(TEMPLATES)
    for name, _, _, scope, file, identifiers, *_ in documents:
        ours = name, file or None, scope.regimes, scope.direction or None, identifiers
        assert ours == TEMPLATES[name]


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - {"uncertain_wait"}))
def test_a_templates_first_chunk_is_short_and_names_all_it_needs(name):
    text = route([Conditions("X", recommended=(name,))]).section().items[0].forms[0]
    assert count_tokens(text) <= 220
    assert f"template_id {name}." in text
    listed = text.partition("Its identifiers: ")[2].partition(".")[0].split()
    template = TEMPLATES[name]
    assert set(listed) == set(template.identifiers) - ALWAYS_ALLOWED


@pytest.mark.parametrize("name", [n for n, s in SOURCES.items() if any(rules_in(s.front.body))])
def test_every_example_rule_passes_the_plan_check(name):
    body = SOURCES[name].front.body
    stop, target = (re.search(rf"{kind} anchor (\w+)", body, re.I) for kind in ("stop", "target"))
    template = TEMPLATES.get(name)
    for _, kind, rule in rules_in(body):
        trigger = {
            "id": "t",
            "symbol": "X",
            "timeframe": "1h",
            "direction": (template and template.side) or "long",
            "entry_rule": "is_flat",
            "exit_rule": "",
            "stop_anchor_type": stop[1] if template else "atr",
            "target_anchor_type": target[1] if template else None,
            f"{kind}_rule": rule,
        }
        reply = {
            "generated_at": "2024-01-01T00:00Z",
            "valid_until": "2024-01-02T00:00Z",
            "regime": "mixed",
            "template_id": template and name,
            "triggers": [trigger],
            "sizing_rules": [],
        }
        assert check_plan(reply).findings == (), rule


def test_every_json_example_passes_its_check():
    checks = {"strategist": check_plan, "judge": check_verdict, "monitor": check_recommendation}
    roles = set()
    for document, front in SOURCES.values():
        for example in re.findall(r"```json\n(.*?)```", front.body, re.DOTALL):
            assert checks[document.scope.role](json.loads(example)).findings == ()
            roles.add(document.scope.role)
    assert roles == set(checks)


def test_every_other_expression_parses_but_for_the_bad_examples():
    bad = set()
    for source in SOURCES.values():
        for text in re.findall(r"(?<!`)`([^`\n]+)`", source.front.body):
            try:
                assert all(is_known(name) or name in ("x", "n") for name in parse(text).names)
            except RuleError:
                bad.add(text)
    assert bad == {"NOTES:", "JSON:", "not is_flat and (...)", "and", "in [...]", "is"}


def test_strategies_and_playbooks_use_no_name_that_does_not_exist():
    fields = {*plan.Trigger.model_fields, *plan.Plan.model_fields, *plan.Category.__args__}
    anchors = {*plan.STOP_ANCHORS, *plan.LONG_STOP_ANCHORS, *plan.SHORT_STOP_ANCHORS}
    others = {"successful_test", "failed_test", "max_position_risk_pct", *plan.TARGET_ANCHORS}
    for document, front in SOURCES.values():
        if document.scope.kind != "schema":
            text = MARK.sub("", front.body)
            names = set(re.findall(r"\b[a-z]\w*_\w+", text)) - fields - anchors - others
            assert all(is_known(name) and name not in MISSPELLINGS for name in names), names


def test_no_chunk_loses_a_line_to_another():
    texts = [tailored(chunk.text, Audience()) for chunk in ARCHIVE.chunks]
    content = fit([Section("all", texts)], 100_000).messages[0]["content"]
    assert [text for text in texts if text not in content] == []


@pytest.mark.parametrize(
    ("role", "files"),
    [
        ("strategist", ["llm/extract.py", "strategist/check*.py"]),
        ("judge", ["llm/extract.py", "judge/check_verdict.py", "judge/check_names.py"]),
        ("monitor", ["llm/extract.py", "judge/check_recommendation.py"]),
    ],
)
def test_every_finding_code_has_a_passage(role, files):
    root = Path(tradebrief.__file__).parent
    code = "".join(path.read_text() for pattern in files for path in root.glob(pattern))
    codes = set(re.findall(r'\b(?:error|warning|report|cannot_work|_failure)\(\s*"(\w+)"', code))
    assert len(codes) > 10
    lacking = [c for c in codes if not any(explain([c], role, reply=reply) for reply in REPLIES)]
    assert sorted(lacking) == []


def test_explain_keeps_order_and_role_and_repeats_nothing():
    found = explain(["weak_hold_rule", "no_such_code", "pruned_id", "duplicate_id"])
    assert [r.id for r in found] == ["exits#hold-rules", "enforcement#limits-on-triggers"]
    assert explain("weak_hold_rule") == found[:1]
    assert [r.id for r in explain(["no_evidence"], "monitor")] == ["recommendation#evidence"]
