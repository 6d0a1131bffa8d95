"""What a call costs, and whether its prefix can be cached."""

import pytest
from fake_model import Say

from tradebrief import Section, fit, llm
from tradebrief.telemetry import Usage
from tradebrief.telemetry.costs import least_cached_prefix, price

QUESTION = fit([Section("question", ["What is a stop?"])], 2_000)
HAIKU = "claude-haiku-4-5"  # Dollars a million tokens: 1 in, 0.1 cached, 1.25 written, 5 out.


def test_a_result_costs_what_its_rounds_do(serve, api):
    server = serve(Say(status=500), Say("Yes", input_tokens=3_000, cached=1_000, written=400))
    result = llm.call(QUESTION, server.model(api, fallback=server.model(api, HAIKU)))
    assert result.cost == pytest.approx((1_600 + 1_000 * 0.1 + 400 * 1.25 + 2 * 5) / 1e6)
    assert [one["cost"] for one in result.to_dict()["rounds"]] == [None, result.to_dict()["cost"]]


def test_a_cost_that_is_not_wholly_known_is_none(serve):
    server = serve(Say("Yes", usage="none"), Say("No.", ending="refused"), "Yes")
    priced = server.model(name=HAIKU)
    assert llm.call(QUESTION, priced).cost is None
    assert llm.call(QUESTION, server.model(fallback=priced)).cost is None
    assert llm.call(QUESTION, priced).cost > 0


@pytest.mark.parametrize("name", ["gpt-oss-20b", "deepseek-chat"])
def test_open_weights_on_your_own_server_have_no_list_price(serve, name):
    assert price(name, Usage(100)) > 0
    assert llm.call(QUESTION, serve("Yes").model(name=name)).cost is None


def test_a_listed_server_has_its_own_prices():
    assert price("deepseek-chat", Usage(100), "https://api.deepseek.com/v1") > 0


def test_the_least_cached_prefix_is_known_only_where_it_is_published():
    names = [f"{HAIKU}-20251001", "claude-opus-5", "openai:gpt-6.1-terra", "claude-opus-5-5", "x"]
    assert [least_cached_prefix(name) for name in names] == [4_096, 512, 1_024, None, None]


@pytest.mark.parametrize(
    ("name", "words", "say", "warns"),
    [
        (HAIKU, 2_000, Say("Yes"), True),
        ("gpt-6.1-terra", 500, Say("Yes"), True),
        ("gpt-6.1-terra", 2_000, Say("Yes"), False),
        ("claude-sonnet-5", 900, Say("Yes", input_tokens=1_500, written=1_400), False),
        ("unknown", 10, Say("Yes"), False),
    ],
)
def test_a_prefix_that_is_too_short_for_the_cache_is_said(serve, api, name, words, say, warns):
    rules = Section("rules", [" ".join(["rule"] * words)], role="system", fixed=True)
    prompt = fit([rules, Section("question", ["Well?"])], 5_000)
    said = llm.call(prompt, serve(say).model(api, name)).warnings
    assert ["too short to be cached" in warning for warning in said] == [True] * warns
