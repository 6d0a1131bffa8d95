import gzip
import json

import pytest

from tradebrief import Budget, InputError
from tradebrief.data.files import MAX_BYTES, read_json, read_text
from tradebrief.profiles import budget_for

DATA = {"name": "价格", "rows": [1, 2.5]}
TEXT = json.dumps(DATA, ensure_ascii=False, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(save, encoding, newline):
    data = TEXT.replace("\n", newline).encode(encoding)
    assert read_json(save(data)) == read_json(save(gzip.compress(data))) == DATA


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('{\n"a": 1,\n}', "line 3"),
        ("{}\n{}", "JSON Lines"),
        ('{"a": 1, "a": 2}', "'a' has two values"),
        ('{"a": "caf\xe9"}'.encode("cp1252"), "save it as UTF-8"),
        ("[" * 101 + "]" * 101, "100 levels"),
        ("[" * 10**6, "100 levels"),
        ("9" * 9_999, "thousands of digits"),
        (gzip.compress(b"{}" * 999)[:-9], "cannot be read"),
    ],
    ids=range(9),
)
def test_bad_files_name_their_cause(save, content, cause):
    with pytest.raises(InputError, match=f"file.json: .*{cause}"):
        read_json(save(content, "file.json"))


def test_nesting_at_the_limit_is_read(save):
    assert read_json(save("[" * 100 + "]" * 100))


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path, save):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="256 MB"):
        read_text(tmp_path / "huge")
    with pytest.raises(InputError, match="larger than"):
        read_text(save(gzip.compress(b" " * 10**6)), limit=10**5)


def test_the_built_in_profiles():
    def limits(name):
        return [budget_for(role, name).limits for role in ("strategist", "judge", "monitor")]

    def pair(system, user):
        return {"system": system, "user": user}

    assert limits(None) == limits("lean") == [pair(2000, 3500), pair(1000, 2000), pair(1000, 2000)]
    assert limits("stretch") == [pair(3000, 4000), {"total": 4500}, pair(2000, 3500)]
    assert limits("standard") == [pair(4500, 6000), {"total": 6000}, pair(2500, 5000)]


def test_a_profile_loads_from_toml_and_falls_back_to_lean(save):
    path = save("[Judge]\r\nTotal = 2500\r\nwarn_at = 0.8\r\n".encode("utf-16"), "mine.toml")
    assert budget_for("judge", path) == budget_for("judge", str(path)) == Budget(2500, warn_at=0.8)
    assert budget_for("monitor", path) == budget_for("monitor")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[judge]\ntotl = 1", "unknown key 'totl'"),
        ("[jugde]\ntotal = 1", "one of strategist"),
        ("[judge]\ntotal = '9'", "whole number"),
        ("[judge", "not valid TOML"),
        ("", "holds no budget"),
    ],
)
def test_a_bad_profile_names_its_fault(save, content, cause):
    with pytest.raises(InputError, match=cause):
        budget_for("judge", save(content, "mine.toml"))


def test_a_table_without_a_total_keeps_the_lean_limits_that_it_leaves_out(save):
    path = save("[strategist]\nuser = 4000", "mine.toml")
    assert budget_for("strategist", path).limits == {"system": 2_000, "user": 4_000}
