"""Every test that needs the real model. They share a module so that one process imports torch."""

import gc
from datetime import UTC, datetime

import numpy as np
import pytest
from manuals import ANSWER, QUESTION, manual
from stores import found, rewrite

from tradebrief import assistant
from tradebrief.data.errors import InputError
from tradebrief.retrieval import Conditions, Filter, Store, StoreError, index, route
from tradebrief.retrieval.archive import digest, read_archive, write_archive
from tradebrief.retrieval.catalog import Catalog
from tradebrief.retrieval.chunking import split
from tradebrief.retrieval.conditions import PHRASES
from tradebrief.retrieval.embedder import DEFAULT_MODEL, load_embedder, same_space
from tradebrief.retrieval.indexing import read_sources
from tradebrief.retrieval.lexical import Postings
from tradebrief.retrieval.store import LIBRARY, library_archive

REBUILD = "rebuild it: tradebrief index LIBRARY --store LIBRARY (see docs/references.md)"


@pytest.fixture(scope="module", autouse=True)
def embedder():
    # The import makes millions of lasting objects, which every collection would otherwise visit.
    gc.disable()
    try:
        return load_embedder(DEFAULT_MODEL)
    finally:
        gc.freeze()
        gc.enable()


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


def test_indexing_embeds_only_what_changed(cli, documents, tmp_path, monkeypatch, embedder):
    target = tmp_path / "new" / "store"
    first = cli("index", documents, "--store", target)
    assert "3 documents in 4 chunks; 4 embedded" in first.out
    assert "embedding: 100%" in first.err
    before = (target / "store.npz").read_bytes()
    assert index(documents, target).embedded == 0
    assert (target / "store.npz").read_bytes() == before

    (documents / "bull_trending.md").unlink()
    (documents / "llms.txt").write_text("# Venue notes\n## Fees\nMakers pay nothing.")
    embed, asked = embedder.embed, []
    monkeypatch.setattr(embedder, "embed", lambda texts: asked.extend(texts) or embed(texts))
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
    assert "index the store again" in Catalog(archive, newer).warnings[0]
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


def test_indexing_replaces_a_damaged_store_but_not_a_newer_one(store, documents):
    rewrite(store, "manifest.json", lambda manifest: manifest | {"version": 2})
    with pytest.raises(StoreError, match="upgrade"):
        index(documents, store)
    (store / "store.npz").write_bytes(b"junk")
    assert "damaged" in index(documents, store).warnings[0]
    assert len(Store.open(store, library=False)) == 4


def test_a_folder_that_is_no_model_is_an_error(documents, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        index(documents, tmp_path / "s", model=documents)


def test_the_shipped_vectors_are_the_real_models_for_the_shipped_text(embedder):
    archive, (sources, _) = library_archive(), read_sources(LIBRARY)
    chunks = [chunk for source in sources for chunk in split(source, embedder.fits)]
    assert chunks == archive.chunks, REBUILD
    assert not [chunk.id for chunk in chunks if "~" in chunk.id], "a section is too long"
    texts = [chunk.embedded for chunk in chunks]
    stored = [*archive.vectors, *[archive.others[digest(phrase)] for phrase in PHRASES.values()]]
    assert all(map(same_space, embedder.embed([*texts, *PHRASES.values()]), stored)), REBUILD
    postings = Postings.of(chunk.searchable for chunk in chunks)
    assert postings.terms == archive.postings.terms, REBUILD
    assert np.array_equal(postings.pairs, archive.postings.pairs), REBUILD


def test_an_indexed_llms_file_answers_from_the_store(write, store):
    folder = write({"llms-full.txt": manual(18)})
    index(folder, store)
    for where in ({"store": store}, {"files": folder}):
        prompt = assistant.build({}, QUESTION, **where)
        assert ANSWER in prompt.section("references").text
        assert prompt.meta["references"][0]["path"] == "llms-full.txt"


def test_evidence_named_after_a_template_leaves_the_template_in_place(write, store):
    evidence = "---\nregimes: [bull]\n---\nIt held in 41 synthetic trades."
    template = "---\ntype: strategy\nregimes: [bull]\n---\nBuy the dip."
    for files, source in (
        ({"bull_trending.md": evidence}, "library"),
        ({"strategies/bull_trending.md": template}, "store"),  # Now two files share the name.
    ):
        index(write(files), store)
        routing = route([Conditions("X", "bull")], store=store)
        assert (routing.template_id, routing.references[0].source) == ("bull_trending", source)
        assert "41 synthetic" in routing.references[1].text


def test_documents_of_other_formats_are_not_passed_over_in_silence(write, store):
    folder = write({"a.md": "Text.", "b.pdf": b"%PDF\xff", "c.rst": "Text.", "logo.png": b"\xff"})
    [warning] = index(folder, store).warnings
    assert warning.startswith("b.pdf and 1 more are skipped")
