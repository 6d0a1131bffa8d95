"""A replay with a cache of the model's answers."""

import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fake_model import APIS, FakeModel, Say
from sample_replies import plan, state

from tradebrief import TradebriefError, strategist
from tradebrief.backtest import replay
from tradebrief.llm.cache import Cache
from tradebrief.llm.relay import through_cache
from tradebrief.telemetry import read_records


@pytest.fixture
def replayed(tmp_path):
    """Replays one state twice over, and gives the records."""
    (states := tmp_path / "states").write_text(f"{json.dumps(state())}\n" * 2)

    def run(model, **options):
        out = tmp_path / "run"
        replay(states, out, model=model, cache=tmp_path / "cache", restart=True, **options)
        return [replace(record, source=None) for record in read_records(out)]

    return run


@pytest.mark.parametrize("api", APIS)
def test_no_round_is_paid_for_twice(replayed, api):
    with FakeModel("No plan.", plan()) as server:
        first = replayed(server.model(api))
        assert replayed(server.model(api, key_env="UNSET_KEY")) == first
    assert len(server.requests) == 2
    assert [(r.outcome.status, r.outcome.repairs) for r in first] == [("valid", 1)] * 2


@pytest.mark.parametrize("other", [{"name": "other"}, {"settings": {"seed": 1}}, {"reserve": 900}])
def test_another_model_or_request_is_asked_afresh(replayed, other):
    with FakeModel(plan()) as server:
        replayed(server.model())
        replayed(server.model(**other))
    assert len(server.requests) == 2


def test_a_fallback_is_cached_too(replayed):
    with FakeModel(Say("No.", ending="refused"), plan()) as server:
        records = replayed(server.model(fallback=server.model(name="second")))
    assert ([record.model for record in records], len(server.requests)) == (["second"] * 2, 2)


def test_a_servers_faults_are_not_cached(replayed):
    cut = Say(json.dumps(plan()), input_tokens=10)
    with FakeModel(Say(status=503), Say(raw=b'{"error": "busy"}'), cut, plan()) as server:
        for fault in ("HTTP 503", "busy"):
            with pytest.raises(TradebriefError, match=fault):
                replayed(server.model())
        with pytest.raises(TradebriefError, match="UNSET_KEY: is not set"):
            replayed(server.model(key_env="UNSET_KEY"))
        assert [record.outcome.status for record in replayed(server.model())] == ["error", "valid"]


def test_a_key_that_a_server_echoes_stays_out_of_the_error(replayed, monkeypatch):
    with FakeModel(Say("bad key s3cret-s3cret", status=401)) as server:
        monkeypatch.setenv("MY_KEY", "s3cret-s3cret")
        with pytest.raises(TradebriefError, match=r"bad key \[key\]"):
            replayed(server.model(key_env="MY_KEY"))


def test_workers_that_need_one_answer_at_once_ask_once(tmp_path):
    together = threading.Barrier(3)

    def work(cache):
        together.wait()
        with through_cache(server.model(), cache) as model:
            return strategist.call(state(), model).text

    caches = [pickle.loads(pickle.dumps(Cache(tmp_path / "cache"))) for _ in range(3)]
    with FakeModel(plan()) as server, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, caches)) == [json.dumps(plan())] * 3
    assert len(server.requests) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_a_label_is_on_every_record_and_the_rest_can_be_left_out(cli, tmp_path):
    (states := tmp_path / "states").write_text(json.dumps(state()) + "\n{oops\n")
    command = ("replay", states, "--out", run := tmp_path / "run", "--no-text", "--no-raw")
    with FakeModel(plan()) as server:
        assert cli(*command, *server.flags(), "--label", "v2").status == 1
        assert "other options" in cli(*command, *server.flags(), "--label", "v3").err
        assert "is the run too" in cli(*command, *server.flags(), "--cache", run).err
        assert "not a cache" in cli(*command, *server.flags(), "--cache", states).err
    good, bad = read_records(run)
    assert (good.label, bad.label, good.reply, good.raw_tokens) == ("v2", "v2", None, None)
    assert good.decision["stance"] == "active"
