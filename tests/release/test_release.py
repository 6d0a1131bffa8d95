"""What was released keeps working, and what users stored still opens."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
import release_surface
from release_surface import ROLES, SURFACE

from tradebrief import strategist, telemetry
from tradebrief.retrieval import Store
from tradebrief.testing import assert_sound, synthetic_state

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/names.txt"))
CONTRACTS = [file for release in RELEASES for file in sorted(release.glob("contracts/*.json"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_contract = pytest.mark.parametrize("file", CONTRACTS, ids=lambda path: path.stem)


def holds(new, old):
    """Whether `new` has all of `old`, and perhaps more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], part) for key, part in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def keys(value, path=""):
    if isinstance(value, list):
        return {key for entry in value for key in keys(entry, path)}
    if not isinstance(value, dict) or path.endswith(("/value", "/figures")):
        return set()
    parts = {f"{path}/{name}": part for name, part in value.items()}
    return set(parts).union(*(keys(part, place) for place, part in parts.items()))


@each_release
@pytest.mark.parametrize("part", SURFACE)
def test_nothing_public_is_gone(release, part):
    pinned = (release / f"{part}.txt").read_text().splitlines()
    assert pinned
    assert sorted(set(pinned) - set(SURFACE[part]())) == []


@each_contract
def test_a_saved_contract_opens_whole_and_builds(file):
    role = next(module for module in ROLES.values() if file.stem in module.__all__)
    contract = getattr(role, file.stem).model_validate_json(file.read_text())
    assert json.loads(contract.model_dump_json()) == json.loads(file.read_text())
    prompt = role.build(contract)
    assert_sound(prompt)
    assert "BTC-USD" in prompt.messages[-1]["content"]


@each_contract
def test_the_same_state_gives_no_key_that_an_older_receiver_would_refuse(file):
    written = json.loads(release_surface.contracts()[file.stem].model_dump_json())
    assert keys(written) - keys(json.loads(file.read_text())) == set()


@each_release
def test_a_run_opens_whole(release):
    [record] = telemetry.read_records(release / "run.jsonl")
    stored = json.loads((release / "run.jsonl").read_text().splitlines()[-1])
    del stored["run_record"]
    assert holds(json.loads(json.dumps(asdict(record))), stored)


@each_release
def test_a_store_opens(release):
    found = Store.open(release / "store").search("sellers spent", method="lexical").references
    assert "sellers are spent" in found[0].text


@each_release
def test_a_profile_file_opens(release):
    assert strategist.build(synthetic_state(), budget=release / "profile.toml").budget.total == 2600
