import json
import os
from pathlib import Path

import pytest

from tradebrief.prompts.counting import count_tokens
from tradebrief.retrieval import Filter, search_files

GUIDE = "---\ntitle: Guide\n---\n\n# Fees\n\nMakers: none.\nTakers: 0.1%.\n\n# Hours\n\nAll day.\n"
CONTRACT = "# Orders\nclass Order:\n    client_order_id: str\n"


def paths(root, query):
    return [reference.path for reference in search_files(root, query, limit=50).references]


def test_passages_carry_their_path_and_lines(write, cli):
    folder = write({"guide.md": GUIDE, "api/order.py": CONTRACT})
    best = json.loads(cli("search", "taker fee", "--files", folder, "--json").out)["references"][0]
    assert (best["id"], best["path"], best["lines"]) == ("guide.md:7-8", "guide.md", [7, 8])
    assert best["text"].split("\n") == GUIDE.split("\n")[6:8]
    assert "api/order.py:1-3" in cli("search", "client_order_id", "--files", folder).out
    assert cli("search", "zebra", "--files", folder).out == "nothing matches\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_windows_saves_it_reads_the_same(encoding, write):
    clean = search_files(write({"guide.md": GUIDE}), "takers")
    saved = write({"guide.md": GUIDE.replace("\n", "\r\n").encode(encoding)})
    assert search_files(saved, "takers") == clean


def test_it_never_leaves_its_root(write, tmp_path):
    folder = write(
        {"in.md": "secret inside", ".env.md": "secret hidden", ".git/x.md": "secret git"}
    )
    for outside in (tmp_path / "outside", tmp_path / "docs-beside"):
        outside.mkdir()
        (outside / "out.md").write_text("secret outside")
    (folder / "file.md").symlink_to("../outside/out.md")
    (folder / "chain.md").symlink_to("file.md")
    (folder / "beside.md").symlink_to(tmp_path / "docs-beside" / "out.md")
    (folder / "folder").symlink_to(tmp_path / "outside")
    (folder / "self").symlink_to(".")
    (folder / "loop.md").symlink_to("loop.md")
    os.mkfifo(folder / "pipe.md")
    assert paths(folder, "secret ../outside/out.md") == ["in.md"]
    assert len(search_files(folder, "secret").warnings) == 5


def test_a_file_that_cannot_be_read_is_skipped_by_name(write):
    folder = write({"a.md": "fee", "b.md": b"fee \xe9", "c.json": b"fee\0", "d.png": "fee"})
    (folder / os.fsdecode(b"\xff.md")).write_text("a fee with an odd name")
    results = search_files(folder, "fee")
    assert [found.path for found in results.references] == ["a.md", "\ufffd.md"]
    assert [warning.split()[0] for warning in results.warnings] == ["b.md", "c.json"]


@pytest.mark.parametrize("budget", [1, 40, 100, 10_000])
def test_results_keep_to_the_budget_and_count_the_rest(budget, write):
    folder = write({f"{n}.md": f"fee {n} " + f"word{n} " * 5 * n for n in range(5)})
    results = search_files(folder, "fee", budget=budget)
    assert count_tokens("".join(f"{found.render()}\n" for found in results.references)) <= budget
    assert len(results.references) + results.omitted == 5
    assert bool(results.references) == (budget > 1)


def test_ties_go_by_path_edits_are_seen_and_nothing_is_written(write):
    folder = write({"b.md": "fee one", "a.md": "fee two"})
    assert paths(folder, "fee") == ["a.md", "b.md"]
    write({"a.md": "nothing at all"})
    assert paths(folder, "fee") == ["b.md"]
    assert sorted(path.name for path in folder.iterdir()) == ["a.md", "b.md"]


def test_a_kind_is_found_as_it_was_written_and_an_unknown_one_is_named(write, cli):
    folder = write({"a.md": "---\ntype: Desk Rule\n---\nfee", "b.md": "a fee"})
    [passage] = search_files(folder, "fee", where=Filter(kind="Desk Rule")).references
    assert passage.path == "a.md"
    assert "use desk-rule, note" in cli("search", "fee", "--files", folder, "--kind", "rule").err
    assert "strategy" in cli("search", "fee", "--method", "lexical", "--kind", "template").err


def test_a_folder_with_nothing_to_read_says_so(write):
    [warning] = search_files(write({"fees.pdf": "fee"}), "fee").warnings
    assert "holds no file" in warning


def test_a_subfolder_that_cannot_be_listed_is_skipped_by_name(write, monkeypatch):
    folder = write({"a.md": "fee"})
    monkeypatch.chdir(folder)
    for _ in range(25):  # Too long a path stops even root, which permissions do not.
        Path("d" * 200).mkdir()
        os.chdir("d" * 200)
    results = search_files(folder, "fee")
    assert [found.path for found in results.references] == ["a.md"]
    assert "d/ is skipped" in results.warnings[0]


def test_one_long_line_gives_distinct_short_passages(write):
    folder = write({"a.json": json.dumps({f"fee_{n}": n for n in range(2_000)})})
    found = search_files(folder, "fee", limit=20).references
    assert len({passage.id for passage in found}) == 20
    assert {passage.lines for passage in found} == {(1, 1)}


def test_a_link_does_not_bring_a_hidden_file_into_view(write):
    folder = write({".env": "taker secret", "fees.md": "taker fee"})
    (folder / "env.md").symlink_to(".env")
    results = search_files(folder, "taker")
    assert [found.path for found in results.references] == ["fees.md"]
    assert "hidden" in results.warnings[0]
