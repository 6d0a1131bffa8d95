import json
import signal
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradebrief.prompts.errors import InputError, MissingExtraError
from tradebrief.retrieval import Conditions, Filter, Store, StoreError, embedder, index, route
from tradebrief.retrieval.archive import read_archive, write_archive
from tradebrief.retrieval.embedder import DEFAULT_MODEL, SCALE, load_embedder, quantize
from tradebrief.retrieval.store import library_archive


def found(store, query, **options):
    return [reference.id for reference in store.search(query, **options).references]


def rewrite(store, name, change):
    with zipfile.ZipFile(store / "store.npz") as bundle:
        members = {member: bundle.read(member) for member in bundle.namelist()}
    members[name] = json.dumps(change(json.loads(members[name])))
    with zipfile.ZipFile(store / "store.npz", "w") as bundle:
        for member, data in members.items():
            bundle.writestr(member, data)


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setattr(embedder, "_load", embedder.Embedder)


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    """A real model in a folder, with other vectors and a shorter input: one layer of MiniLM."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(
        DEFAULT_MODEL, device="cpu", local_files_only=True, config_kwargs={"num_hidden_layers": 1}
    )
    model.max_seq_length = 48
    folder = tmp_path_factory.mktemp("model")
    model.save(str(folder), create_model_card=False)
    return folder


def test_a_version_1_store_opens_and_adds_to_the_library(store):
    both, alone = Store.open(store), Store.open(store, library=False)
    assert (len(alone), len(both)) == (4, 4 + len(Store.open()))
    assert found(both, "when is the exchange offline?")[0] == "llms#maintenance"
    assert found(both, "zanzibar", method="lexical")[0].startswith("washout#")
    assert found(both, "hold rule removed")[0] == "exits#hold-rules"
    assert len(found(alone, "buy", limit=50)) <= 4


def test_search_filters_and_matches_names_exactly():
    library = Store.open()
    for name in ("rsi_14", "fib_786", "htf_5d_low", "atr_14_prev3"):
        assert name in library.search(f"what is {name}").references[0].text
    where = Filter(kind="strategy", regime="range", direction="short")
    assert {name.partition("#")[0] for name in found(library, "entry", where=where, limit=50)} == {
        "range_short", "range_mean_revert", "compression_breakout", "compression_breakout_short"
    }  # fmt: skip
    assert found(library, "photosynthesis") == []


def test_search_never_sees_the_future(store):
    at = datetime(2024, 2, 1, tzinfo=UTC)
    assert "washout#validation-evidence" in found(Store.open(store), "n_trades")
    assert "washout#validation-evidence" not in found(Store.open(store), "n_trades", at=at)


def test_without_the_extra_search_is_lexical_and_says_so(no_extra, cli, documents, tmp_path):
    done = cli("search", "hold rule", "--json")
    assert json.loads(done.out)["method"] == "lexical"
    assert "lexical only" in done.err
    assert "'embeddings' extra" in done.err
    assert cli("index", documents, "--store", tmp_path / "new").status == 2
    with pytest.raises(MissingExtraError):
        Store.open().search("hold rule", method="dense")


def test_indexing_embeds_only_what_changed(cli, documents, tmp_path, monkeypatch):
    target = tmp_path / "new" / "store"
    first = cli("index", documents, "--store", target)
    assert "3 documents in 4 chunks; 4 embedded" in first.out
    assert "embedding: 100%" in first.err
    before = (target / "store.npz").read_bytes()
    assert index(documents, target).embedded == 0
    assert (target / "store.npz").read_bytes() == before

    (documents / "bull_trending.md").unlink()
    (documents / "llms.txt").write_text("# Venue notes\n## Fees\nMakers pay nothing.")
    model, asked = load_embedder(DEFAULT_MODEL), []
    embed = model.embed
    monkeypatch.setattr(model, "embed", lambda texts: asked.extend(texts) or embed(texts))
    assert index(documents, target)[:3] == (2, 3, 1)
    assert asked[1:] == ["Venue notes > Fees\nMakers pay nothing."]  # After the probe.
    assert found(Store.open(target), "Thursday", method="lexical") == []


def test_near_duplicates_are_returned_once_and_shared_names_are_told_apart(write, tmp_path):
    text = "Funding is paid every eight hours by the crowded side of the perpetual market, so hold"
    folder = write({"a/x.md": text + " less.", "b/x.md": text + " little.", "c/x.md": "Funding."})
    index(folder, tmp_path / "s")
    names = found(Store.open(tmp_path / "s", library=False), "funding")
    assert sorted(names) in (["a/x#top", "c/x#top"], ["b/x#top", "c/x#top"])


def test_another_model_sets_the_chunk_size_and_ranks_the_library_too(other_model, write, tmp_path):
    folder = write({"long.md": "Funding is paid by the crowded side, htf_prev_daily_mid. " * 20})
    index(folder, tmp_path / "s", model=other_model)
    assert index(folder, tmp_path / "s").embedded == 0  # The store remembers its model.
    archive, model = read_archive(tmp_path / "s"), load_embedder(other_model)
    lengths = [len(model._model.tokenizer(c.embedded)["input_ids"]) for c in archive.chunks]
    assert 24 < max(lengths) <= 48
    store = Store.open(tmp_path / "s")
    assert "exits#hold-rules" in found(store, "hold rules", method="dense")
    assert route([Conditions("X", "bear")], store=store).template_id == "bear_defensive"

    newer = library_archive()._replace(
        chunks=[chunk._replace(text=chunk.text + "!") for chunk in library_archive().chunks]
    )
    assert "index the store again" in Store(archive, newer, "s").warnings[0]
    assert index(folder, tmp_path / "s", model=DEFAULT_MODEL).embedded > 0


def test_a_mismatched_embedder_is_an_error(other_model, store):
    write_archive(store, read_archive(store)._replace(model=str(other_model)))
    with pytest.raises(StoreError, match="no longer the model"):
        Store.open(store).search("anything")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.png": "x"}, "nothing to index"),
        ({"a.md": "---\ninline-required: true\n---\nx"}, "nothing to index"),
        ({"a.md": "---\nid: z\n---\nx", "b.md": "---\nid: z\n---\ny"}, "also the id of a.md"),
        ({"a.md": b"caf\xe9"}, "save it as UTF-8"),
        ({"a.md": "Date: 1/2/2024"}, "a.md:1"),
    ],
)
def test_a_failed_index_leaves_the_store_alone(files, said, write, store):
    before = (store / "store.npz").read_bytes()
    with pytest.raises(InputError, match=said):
        index(write(files), store)
    assert (store / "store.npz").read_bytes() == before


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


def test_indexing_replaces_a_damaged_store_but_not_a_newer_one(store, documents):
    rewrite(store, "manifest.json", lambda manifest: manifest | {"version": 2})
    with pytest.raises(StoreError, match="upgrade"):
        index(documents, store)
    (store / "store.npz").write_bytes(b"junk")
    assert "damaged" in index(documents, store).warnings[0]
    assert len(Store.open(store, library=False)) == 4


def test_words_counted_by_another_release_are_counted_again(store):
    rewrite(store, "manifest.json", lambda manifest: manifest | {"terms": 0})
    rewrite(store, "terms.json", lambda _: [])
    assert found(Store.open(store), "Thursday", method="lexical") == ["llms#maintenance"]


@given(st.integers(0, 2**32 - 1))
def test_faiss_gives_the_exact_whole_number_products(seed):
    vector = quantize(np.random.default_rng(seed).normal(size=384))
    exact = library_archive().vectors.astype(np.int64) @ vector.astype(np.int64)
    assert np.array_equal(Store.open().cosines(vector) * SCALE**2, exact.clip(0))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["search", " "], "query: is empty"),
        (["search", "x", "--limit", "0"], "limit"),
        (["search", "x", "--store", "nowhere"], "is not a store"),
        (["search", "x", "--files", "nowhere"], "no such folder"),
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


def test_a_folder_that_is_no_model_is_an_error(documents, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        index(documents, tmp_path / "s", model=documents)
