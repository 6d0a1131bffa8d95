"""How often routing picks the labelled template, and search finds a labelled passage.

The cases in retrieval_cases/ are synthetic and model-labelled. Tune on `--half tuning` only: misses
are listed for that half alone, so that the other stays held out.
"""

import argparse
import csv
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tradebrief.retrieval import Conditions, Filter, Store, route
from tradebrief.retrieval.catalog import Method
from tradebrief.retrieval.choosing import Request, choose_template
from tradebrief.retrieval.conditions import situation_of
from tradebrief.retrieval.store import catalog_of
from tradebrief.rules.identifiers import SNAPSHOT_FIELDS

Case = dict[str, str]

CASES = Path(__file__).parent / "retrieval_cases"
HALVES = ("tuning", "held-out")


def conditions_of(case: Case) -> Conditions:
    """A market with bands at 98 and 102 and an ATR of 1; `band` places the close between them."""
    close = 98 + 4 * float(case["band"])
    values = {
        "close": close,
        "bollinger_lower": 98.0,
        "bollinger_upper": 102.0,
        "atr_14": 1.0,
        "rsi_14": float(case["rsi"]),
        "macd_hist": float(f"{case['macd']}0.1"),
        "htf_daily_high": close + float(case["atrs_under_daily_high"]),
        **dict.fromkeys(case["flags"].split(), 1.0),
    }
    present = frozenset(SNAPSHOT_FIELDS).difference(case["missing"].split())
    values = {name: value for name, value in values.items() if name in present}
    states = [case[key] or None for key in ("regime", "trend", "vol")]
    return Conditions("X", states[0], states[1], states[2], case["side"], values, ("1h",), present)


def routed(case: Case) -> list[str]:
    return [route([conditions_of(case)]).template_id or ""]


def filtered(method: Method | None, case: Case) -> list[str]:
    catalog, given = catalog_of(Store.open()), conditions_of(case)
    era = catalog.era(None)
    request = Request(situation_of(given), given.timeframes, given.identifiers, (), era)
    lead, _ = choose_template(catalog, request, method)
    return [lead.document.id] if lead else []


def unfiltered(method: Method, case: Case) -> list[str]:
    catalog, phrases = catalog_of(Store.open()), situation_of(conditions_of(case)).phrases
    mask = catalog.admitted(Filter(kind="strategy"))
    scores = catalog.score(phrases, mask, catalog.era(None), method)
    return [catalog.chunks[int(np.argmax(scores))].document.id]


def searched(method: Method, case: Case) -> list[str]:
    results = Store.open().search(case["question"], limit=3, method=method)
    if results.method != method:
        raise SystemExit(results.warnings[-1])
    return [reference.id for reference in results.references]


def unranked(_: Case) -> list[str]:
    """Free text has no metadata to filter on, so a filter alone gives the first three chunks."""
    return [chunk.id for chunk in catalog_of(Store.open()).chunks[:3]]


RANKERS: dict[str, dict[str, Callable[[Case], list[str]]]] = {
    "templates": {
        "dense, no filter": partial(unfiltered, "dense"),
        "lexical, no filter": partial(unfiltered, "lexical"),
        "fused, no filter": partial(unfiltered, "fused"),
        "filter only": partial(filtered, None),
        "filter + dense": partial(filtered, "dense"),
        "filter + lexical": partial(filtered, "lexical"),
        "filter + fused (shipped)": routed,
    },
    "questions": {
        "filter only": unranked,
        "dense": partial(searched, "dense"),
        "lexical": partial(searched, "lexical"),
        "fused (shipped)": partial(searched, "fused"),
    },
}


def read_cases(task: str, half: str) -> list[Case]:
    with (CASES / f"{task}.csv").open(encoding="utf-8", newline="") as file:
        return [case for case in csv.DictReader(file) if case["half"] == half]


def is_hit(case: Case, found: list[str]) -> bool:
    return not set(found).isdisjoint((case.get("template") or case["relevant"]).split())


def share(hits: int, total: int) -> str:
    """With Wilson's 95% interval."""
    z = 1.96
    middle = (hits + z * z / 2) / (total + z * z)
    spread = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return f"{hits}/{total} = {hits / total:.0%} ({abs(middle - spread):.0%}-{middle + spread:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, help="default: both")
    chosen = parser.parse_args().half
    halves = [chosen] if chosen else list(HALVES)
    for task, rankers in RANKERS.items():
        print(f"\n| {task} | {' | '.join(halves)} |\n|---|{'---|' * len(halves)}")
        for name, ranker in rankers.items():
            hits = [[is_hit(c, ranker(c)) for c in read_cases(task, half)] for half in halves]
            print(f"| {name} | {' | '.join(share(sum(row), len(row)) for row in hits)} |")
        shipped = list(rankers.values())[-1]
        for case in read_cases(task, "tuning") if chosen == "tuning" else ():
            if not is_hit(case, found := shipped(case)):
                print("miss:", ",".join(list(case.values())[1:]), "->", *found)


if __name__ == "__main__":
    main()
