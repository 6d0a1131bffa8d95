"""The real SDKs against a scripted server on loopback."""

import asyncio
import json
import logging
import pickle
import threading
import traceback
from dataclasses import replace

import anthropic
import openai
import pytest
from fake_model import FakeModel, Say
from pydantic import BaseModel, Field
from sample_replies import action, entry, judge_state, plan, recommendation, state, verdict

from tradebrief import BudgetError, InputError, Section, fit, judge, llm, monitor, strategist
from tradebrief.llm.clients import client_keywords
from tradebrief.telemetry import Outcome, Usage

KEY = "made-up-key-0123456789"
QUESTION = fit([Section("question", ["What is a stop? " * 20])], 2_000)


@pytest.fixture(params=["plain", "async"])
def ask(request):
    def plan_from(model, **options):
        if request.param == "plain":
            return strategist.call(state(), model, symbol="SOL-USD", **options)
        return asyncio.run(strategist.acall(state(), model, symbol="SOL-USD", **options))

    return plan_from


def test_a_valid_plan_comes_back_typed_with_its_usage(serve, api, ask):
    server = serve(Say(json.dumps(plan()), input_tokens=3_000, cached=1_200, written=300))
    result = ask(server.model(api))
    assert result.value.triggers[0].entry_rule == entry()["entry_rule"]
    assert result.prompt.messages == strategist.build(state(), symbol="SOL-USD").messages
    assert server.requests[0].text == "".join(m["content"] for m in result.prompt.messages)
    assert replace(result.usage, output_tokens=0) == Usage(3_000, 0, 1_200, 300, 1)
    assert (result.outcome, result.warnings) == (Outcome("valid"), ())
    record = result.record(line=7)
    assert (record.model, record.usage, record.line) == ("fake", result.usage, 7)


def test_the_judge_and_the_monitor_have_their_own_replies(serve, api):
    notes = f"NOTES:\nToo early.\nJSON:\n{json.dumps(verdict())}"
    model = serve(notes, verdict(), recommendation(action())).model(api)
    assert judge.call(judge_state(), model).value.notes == "Too early."
    assert asyncio.run(judge.acall(judge_state(), model, symbol="SOL-USD")).value.score == 58
    assert monitor.call(state(), model).value.actions[0].kind == "flatten_only"
    assert asyncio.run(monitor.acall(state(), model)).prompt.meta["role"] == "monitor"


def test_a_typed_contract_is_held_to_its_own_symbol(serve):
    contract = strategist.read(state(), symbol="DOT-USD", mode="symbol_local")
    with pytest.raises(llm.InvalidReplyError, match="SOL-USD"):
        strategist.call(contract, serve(plan()).model(), repairs=0)


def test_only_a_multi_symbol_prompt_may_trade_another_symbol(serve):
    model = serve(plan()).model()
    assert strategist.call(state(), model, mode="multi_symbol_compact").value.triggers
    with pytest.raises(llm.InvalidReplyError) as caught:
        strategist.call(state(), model, symbol="DOT-USD", repairs=0)
    assert caught.value.result.outcome == Outcome("invalid", rejected_triggers=1)


@pytest.mark.parametrize("status", [429, 500])
def test_the_sdk_retries_and_then_the_status_is_an_error(serve, api, ask, status):
    server = serve(Say(status=status), plan(), Say("slow down", status=status))
    assert len(ask(server.model(api, retries=1)).rounds) == 1
    with pytest.raises(llm.ProviderError, match=f"HTTP {status}: slow down") as caught:
        ask(server.model(api, retries=1))
    assert (caught.value.status_code, len(server.requests)) == (status, 4)
    assert (caught.value.result.outcome.status, caught.value.usage) == ("error", None)


def test_a_timeout_is_its_own_error(serve, api, ask):
    with pytest.raises(llm.ModelTimeoutError):
        ask(serve(Say(hang=True)).model(api, timeout=0.05))


def test_a_dropped_connection_names_the_server(serve, api, monkeypatch):
    server = serve()
    monkeypatch.setattr("fake_model._Handler.do_POST", lambda _: None)
    with pytest.raises(llm.ProviderError, match=r"127\.0\.0\.1:\d+ cannot be reached"):
        llm.call(QUESTION, server.model(api))


@pytest.mark.parametrize(
    ("say", "error", "status"),
    [
        (Say("I will not.", ending="refused"), llm.RefusedError, "refused"),
        (Say(json.dumps(plan()), ending="filtered"), llm.RefusedError, "refused"),
        (Say(json.dumps(plan()), ending="cut_off"), llm.CutOffError, "cut_off"),
        (Say(json.dumps(plan())[:-30]), llm.CutOffError, "cut_off"),
        (Say(json.dumps(plan()), input_tokens=100), llm.TruncatedPromptError, "error"),
    ],
)
def test_a_failure_is_never_repaired_into_a_decision(serve, api, say, error, status):
    server = serve(say, plan())
    with pytest.raises(error) as caught:
        strategist.call(state(), server.model(api), symbol="SOL-USD")
    failure = pickle.loads(pickle.dumps(caught.value))
    assert (failure.result.value, failure.result.outcome.status) == (None, status)
    assert failure.usage.input_tokens > 0
    assert failure.result.rounds[0].findings == failure.findings
    assert len(server.requests) == 1


def test_an_empty_reply_is_an_error(serve, api, ask):
    model = serve("").model(api)
    with pytest.raises(llm.UnparsableError, match="empty") as caught:
        ask(model)
    assert caught.value.result.outcome == Outcome("unparsable", repairs=1)
    with pytest.raises(llm.UnparsableError, match="empty"):
        llm.call(QUESTION, model)


@pytest.mark.parametrize(
    "raw",
    [b"", b"<html>", b"[]", b"{}", b'{"choices": [7], "output": [7], "content": [7]}', b"[" * 9999],
    ids=len,
)
def test_an_answer_that_is_not_the_apis_is_an_error(serve, api, raw):
    with pytest.raises(llm.ProviderError, match="bad_response"):
        llm.call(QUESTION, serve(Say(raw=raw)).model(api))


@pytest.mark.parametrize("usage", ["bare", "null"])
def test_missing_usage_details_count_as_none(serve, api, usage):
    result = llm.call(QUESTION, serve(Say("Yes", usage=usage, input_tokens=120)).model(api))
    assert (result.value, result.usage) == ("Yes", Usage(120, 2))


def test_no_usage_at_all_is_unknown_and_not_zero(serve, api):
    result = llm.call(QUESTION, serve(Say("Yes", usage="none")).model(api))
    assert result.usage is None
    assert "reported no usage" in result.warnings[0]


def test_a_shortfall_can_be_a_warning_and_an_excess_is_one(serve):
    server = serve(Say("Yes", input_tokens=10), Say("Yes", input_tokens=9_000))
    assert "was cut" in llm.call(QUESTION, server.model(allow_shortfall=True)).warnings[0]
    assert "counted 9000" in llm.call(QUESTION, server.model()).warnings[0]


@pytest.mark.parametrize("first", [Say(status=500), Say("No.", ending="refused"), "no plan"])
def test_the_fallback_starts_afresh_on_its_own_api(serve, ask, first):
    failing, working = serve(first), serve(plan())
    result = ask(failing.model(fallback=working.model("anthropic", "spare")))
    assert (result.model, result.outcome.status) == ("spare", "valid")
    assert working.requests[0].text == failing.requests[0].text
    assert result.warnings[0].startswith("fell back from fake")
    reported = [one.usage.input_tokens for one in result.rounds if one.usage]
    assert result.usage.input_tokens == sum(reported)


def test_when_the_fallback_fails_too_its_error_holds_both(serve):
    server = serve(Say(status=500), Say("No.", ending="refused"))
    with pytest.raises(llm.RefusedError) as caught:
        llm.call(QUESTION, server.model(fallback=server.model(name="spare")))
    codes = [(one.model, one.findings[0].code) for one in caught.value.result.rounds]
    assert codes == [("fake", "http_error"), ("spare", "refused")]


def test_a_fallback_that_could_not_work_is_refused_at_once(serve):
    server = serve("Yes")
    with pytest.raises(InputError, match="--window"):
        llm.call(QUESTION, server.model(fallback=server.model(window=None)))
    with pytest.raises(BudgetError, match="window"):
        llm.call(QUESTION, server.model(fallback=server.model(window=2_000)))
    other_kind = openai.AsyncOpenAI(base_url=server.url, api_key=KEY)
    with pytest.raises(InputError, match="plain client"):
        llm.call(QUESTION, server.model(fallback=server.model(client=other_kind)))
    assert not server.requests


class Sentiment(BaseModel):
    mood: float = Field(alias="moodScore", ge=-1, le=1)
    by_source: dict[str, float] = {}


def test_your_own_reply_model_is_checked_and_repaired(serve, api):
    good = {"moodScore": 0.5, "by_source": [{"key": "news", "value": 1}]}
    server = serve({"moodScore": 3}, f"Here it is: {json.dumps(good)}")
    result = llm.call(QUESTION, server.model(api), Sentiment)
    assert result.value == Sentiment(moodScore=0.5, by_source={"news": 1})
    assert "bad_value at /moodScore" in server.requests[1].text
    assert result.to_dict()["value"] == {"moodScore": 0.5, "by_source": {"news": 1.0}}


def test_your_own_client_is_used_and_left_open(serve, api):
    server = serve("Yes")
    sdk, name = (anthropic, "Anthropic") if api == "anthropic" else (openai, "OpenAI")
    where = {"base_url": server.url.removesuffix("/v1" * (api == "anthropic")), "api_key": KEY}
    with getattr(sdk, name)(**where) as client:
        assert llm.call(QUESTION, server.model(api, client=client)).value == "Yes"
        assert not client.is_closed()
        with pytest.raises(InputError, match="async"):
            asyncio.run(llm.acall(QUESTION, server.model(api, client=client)))
    own = server.model(api, client=getattr(sdk, f"Async{name}")(**where))
    assert asyncio.run(llm.acall(QUESTION, own)).value == "Yes"
    assert all(KEY in str(request.headers) for request in server.requests)


def test_the_sdks_own_objection_is_not_blamed_on_the_server(serve):
    server = serve("Yes")
    with anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key=KEY) as client:
        model = server.model("anthropic", client=client, reserve=32_000)
        with pytest.raises(llm.ProviderError, match=r"Streaming is required.*timeout"):
            llm.call(QUESTION, model)
        patient = replace(model, client=client.with_options(timeout=900))
        assert llm.call(QUESTION, patient).value == "Yes"


async def _lookup(arguments):
    return "never awaited"


@pytest.mark.parametrize(
    ("mistake", "place"),
    [
        (lambda model: llm.call("What is a stop?", model), "prompt"),
        (lambda model: llm.request(lambda _: QUESTION, model), "prompt"),
        (lambda model: llm.call(QUESTION, model, tools=True), "tools"),
        (lambda model: llm.request(QUESTION, model, tools=["expand"]), "tools"),
        (lambda model: llm.call(QUESTION, model, tools=llm.read_only_tools() * 2), "tools"),
        (lambda _: llm.Tool("lookup", "Looks up.", {"type": "object"}, _lookup), "lookup"),
        (lambda _: llm.Reply(Sentiment, lambda _: []).read("{}"), "check"),
    ],
)
def test_a_wrong_kind_of_argument_is_named(serve, mistake, place):
    server = serve("Yes")
    with pytest.raises(InputError) as caught:
        mistake(server.model())
    assert (caught.value.path, server.requests) == (place, [])


def test_a_base_url_gets_nothing_that_was_meant_for_the_provider(serve, api, monkeypatch):
    server = serve("Yes")
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
        monkeypatch.setenv(f"ANTHROPIC_{name}", KEY)
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gate: {KEY}\nAuthorization: Bearer {KEY}\nX-Api-Key: {KEY}")
    llm.call(QUESTION, server.model(api))
    assert KEY not in str(server.requests[0].headers)


def test_a_key_is_sent_and_never_shown(serve, api, monkeypatch, caplog):
    server = serve(Say(f"Incorrect key: {KEY}", status=401))
    monkeypatch.setenv("DESK_KEY", f"{KEY}\n")
    model = server.model(api, key_env="DESK_KEY")
    with caplog.at_level(logging.DEBUG), pytest.raises(llm.ProviderError) as caught:
        llm.call(QUESTION, model)
    assert KEY in str(server.requests[0].headers)
    shown = traceback.format_exception(caught.value), caught.value.result.to_dict(), caplog.text
    assert KEY not in f"{shown} {model!r}"
    assert "Incorrect key: [key]" in str(caught.value)


@pytest.mark.parametrize(("name", "said"), [("DESK_KEY", "DESK_KEY: is not set"), (KEY, "name")])
def test_a_missing_key_is_bad_usage(serve, name, said):
    with pytest.raises(InputError, match=said) as caught:
        llm.call(QUESTION, serve().model(key_env=name))
    assert KEY not in str(caught.value)


def test_a_hosted_model_takes_its_key_from_the_providers_variable(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert client_keywords(llm.Model("claude-haiku-4-5"))["api_key"] == KEY
    with pytest.raises(InputError, match="OPENAI_API_KEY: is not set"):
        client_keywords(llm.Model("gpt-6.1-terra"))


def test_async_calls_wait_together():
    async def many(model):
        return await asyncio.gather(*(llm.acall(QUESTION, model) for _ in range(8)))

    together = threading.Barrier(8, timeout=20)
    with FakeModel(lambda _: str(together.wait())) as server:
        results = asyncio.run(many(server.model()))
    assert sorted(result.value for result in results) == list("01234567")
