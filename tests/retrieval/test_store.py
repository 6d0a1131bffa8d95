import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stores import found, rewrite

from tradebrief.data.errors import InputError, MissingExtraError
from tradebrief.retrieval import Filter, Store, StoreError, embedder
from tradebrief.retrieval.archive import read_archive
from tradebrief.retrieval.embedder import DEFAULT_MODEL, SCALE, quantize
from tradebrief.retrieval.store import catalog_of, library_archive


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setattr(embedder, "_load", embedder.Embedder)


def test_without_the_extra_search_is_lexical_and_says_so(no_extra, cli, documents, tmp_path):
    done = cli("search", "hold rule", "--json")
    assert json.loads(done.out)["method"] == "lexical"
    assert "lexical only" in done.err
    assert "'embeddings' extra" in done.err
    assert cli("index", documents, "--store", tmp_path / "new").status == 2
    with pytest.raises(MissingExtraError):
        Store.open().search("hold rule", method="dense")


def test_a_store_offers_only_what_the_manual_names():
    public = {name for name in dir(Store.open()) if not name.startswith("_")}
    assert public == {"open", "search", "place", "model", "warnings"}


def test_a_kill_while_writing_leaves_the_old_store_whole(store):
    script = (
        "import os, sys, pathlib; from tradebrief.retrieval import archive as a\n"
        "write = a._write_member\n"
        "a._write_member = lambda z, name, value: ("
        "os.kill(os.getpid(), 9) if name == 'terms.json' else write(z, name, value))\n"
        "store = pathlib.Path(sys.argv[1])\n"
        "a.write_archive(store, a.read_archive(store)._replace(model='x'))"
    )
    assert subprocess.run([sys.executable, "-c", script, store]).returncode == -signal.SIGKILL
    assert len(list(store.iterdir())) == 2
    assert Store.open(store).model == DEFAULT_MODEL


def test_damage_anywhere_is_an_error_or_harmless(store):
    file, intact = store / "store.npz", read_archive(store)
    data, refused = file.read_bytes(), 0
    for place in [*range(0, len(data), 199), *range(len(data) - 700, len(data), 3)]:
        flipped = data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]
        for damaged in (flipped, data[:place]):
            file.write_bytes(damaged)
            try:
                archive = read_archive(store)
            except StoreError:
                refused += 1
            else:
                assert archive.chunks == intact.chunks
                assert np.array_equal(archive.vectors, intact.vectors)
    assert refused > 400


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("manifest.json", lambda m: m | {"version": 2}, "version 2.*upgrade"),
        ("manifest.json", lambda m: m | {"embedder": {"name": "m", "dimensions": 8}}, "damaged"),
        ("manifest.json", lambda _: [], "damaged"),
        ("chunks.json", lambda chunks: chunks[1:], "damaged"),
        ("chunks.json", lambda chunks: [[*c[:3], None, *c[4:]] for c in chunks], "damaged"),
        ("others.json", lambda keys: [key + "x" for key in keys], "damaged"),
    ],
)
def test_parts_that_disagree_are_an_error(name, change, said, store):
    rewrite(store, name, change)
    with pytest.raises(StoreError, match=said):
        Store.open(store)


def test_words_counted_by_another_release_are_counted_again(store):
    rewrite(store, "manifest.json", lambda manifest: manifest | {"terms": 0})
    rewrite(store, "terms.json", lambda _: [])
    assert found(Store.open(store), "Thursday", method="lexical") == ["llms#maintenance"]


@given(st.integers(0, 2**32 - 1))
def test_faiss_gives_the_exact_whole_number_products(seed):
    vector = quantize(np.random.default_rng(seed).normal(size=384))
    exact = library_archive().vectors.astype(np.int64) @ vector.astype(np.int64)
    assert np.array_equal(catalog_of(Store.open()).cosines(vector) * SCALE**2, exact.clip(0))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["search", " "], "query: is empty"),
        (["search", "x", "--limit", "0"], "limit"),
        (["search", "x", "--store", "nowhere"], "is not a store"),
        (["search", "x", "--files", "nowhere"], "no such folder"),
        (["search", "x", "--files", ""], "is empty"),
        (["search", "x", "--files", ".", "--method", "dense"], "lexical"),
        (["search", "x", "--at", "soon"], "--at"),
        (["search", "x", "--timeframe", "soon"], "--timeframe"),
        (["search", "x", "--no-library"], "add --store"),
        (["index", "nowhere", "--store", "s"], "no such folder"),
        (["index", ".", "--store", __file__], "is a file"),
    ],
)
def test_bad_arguments_get_one_line(words, said, cli):
    done = cli(*words)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert said in done.err


def test_bad_keywords_are_named():
    with pytest.raises(InputError, match="limit: must be 1 or more, not None"):
        Store.open().search("stop", limit=None)
    with pytest.raises(InputError, match=r"library: .*give a path"):
        Store.open(library=False)


def test_a_filter_takes_any_case_and_refuses_what_could_match_nothing():
    assert Filter(kind="Strategy", regime="BULL", timeframes="1h") == Filter(
        kind="strategy", regime="bull", timeframes=("1h",)
    )
    with pytest.raises(InputError, match="regime: 'bullish' is unknown; use bull"):
        Filter(regime="bullish")
