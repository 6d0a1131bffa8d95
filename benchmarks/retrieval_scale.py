"""Index, open and query times and memory of a store, at 1,000 and 100,000 chunks.

The documents are synthetic: the library's own sentences, shuffled. Up to 1,000 chunks the real
model embeds them. Above that the vectors are random, and all else is the real indexing path.
Opening and querying are measured in a fresh process with no torch, so a query's vector is given.
Times are processor time on one thread, which other work on the machine disturbs least.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tradebrief.retrieval import Conditions, Store, index, route, search_files
from tradebrief.retrieval.archive import PROBE
from tradebrief.retrieval.conditions import REGIMES
from tradebrief.retrieval.embedder import DEFAULT_MODEL, Vectors, load_embedder, quantize
from tradebrief.retrieval.store import catalog_of, library_archive

REAL_UP_TO = 1_000
SECTIONS = 10
QUERIES = [f"{a} {b}" for a, b in product(
    ("how wide should the stop be", "when does rsi_14 matter", "why was my trigger dropped"),
    ("in a range", "after a squeeze", "on high volume", "near the daily high", "when short"),
)]  # fmt: skip


class RandomEmbedder:
    """Counts 0.3 word pieces a character, and passes for the default model."""

    name = DEFAULT_MODEL

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def fits(self, text: str) -> bool:
        return len(text) * 0.3 <= 256

    def embed(self, texts: Sequence[str]) -> Vectors:
        if list(texts) == [PROBE]:
            return library_archive().probe[None]
        vectors = quantize(self._random.normal(size=(len(texts), 384)))
        vectors[[text == PROBE for text in texts]] = library_archive().probe
        return vectors


def write_documents(folder: Path, chunks: int) -> None:
    prose = " ".join(chunk.text for chunk in library_archive().chunks if "`" not in chunk.text)
    sentences = [s for s in re.split(r"(?<=\.)\s+", prose) if len(s) < 130]
    pick = random.Random(0)
    folder.mkdir()
    for number in range(chunks // SECTIONS):
        parts = [f"## Part {n}\n\n{' '.join(pick.sample(sentences, 4))}\n" for n in range(SECTIONS)]
        front = f"---\ntype: playbook\nregimes: [{pick.choice(REGIMES)}]\n---\n"
        (folder / f"note_{number}.md").write_text(front + "\n".join(parts), encoding="utf-8")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def median_ms(jobs: Iterable[Callable[[], object]]) -> str:
    return f"{statistics.median(map(seconds, jobs)) * 1e3:.2f} ms"


def resident_mb(field: str) -> float:
    """From Linux's own account of this process."""
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def use(root: Path) -> dict[str, str]:
    route([Conditions("X")])  # Imports FAISS and opens the library, which no store's size changes.
    before, path = resident_mb("VmRSS"), root / "store"
    states = product(REGIMES, ("uptrend", "downtrend"), ("low", "high"), ("flat", "long"))
    routes = [partial(route, [Conditions("X", *state)], store=path) for state in states]
    figures = {
        "open, with the first route": f"{seconds(routes.pop()):.2f} s",
        "route, new conditions": median_ms(routes),
        "route, repeated conditions": median_ms(routes),
        "memory held": f"{resident_mb('VmRSS') - before:.0f} MB",
        "memory at the peak": f"{resident_mb('VmHWM') - before:.0f} MB",
    }
    store = Store.open(path)
    with patch("tradebrief.retrieval.store.load_embedder", return_value=RandomEmbedder()):
        figures["search, fused, given its vector"] = median_ms(
            partial(store.search, query) for query in QUERIES
        )
    if catalog_of(store).own_size > REAL_UP_TO:  # A folder this large is for indexing.
        return figures
    files = [partial(search_files, root / "documents", query) for query in QUERIES]
    figures["file search, first"] = f"{seconds(files.pop()):.2f} s"
    return figures | {"file search, later": median_ms(files)}


def measure(root: Path, chunks: int) -> dict[str, str]:
    folder, store = root / "documents", root / "store"
    write_documents(folder, chunks)
    real = chunks <= REAL_UP_TO
    embedder = load_embedder(DEFAULT_MODEL) if real else RandomEmbedder()
    with patch("tradebrief.retrieval.indexing.load_embedder", return_value=embedder):
        first = seconds(partial(index, folder, store))
        (folder / "note_0.md").write_text("A changed note.", encoding="utf-8")
        again = seconds(partial(index, folder, store))
    figures = {
        "index": f"{first:.1f} s ({'real' if real else 'random'} vectors)",
        "index again, one file changed": f"{again:.1f} s",
        "size on disk": f"{(store / 'store.npz').stat().st_size / 2**20:.1f} MB",
        "embed one query": median_ms(partial(embedder.embed, [q]) for q in QUERIES) if real else "",
    }
    fresh = subprocess.run(
        [sys.executable, __file__, "--use", root], stdout=subprocess.PIPE, check=True
    )
    return figures | dict(json.loads(fresh.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1_000, 100_000])
    parser.add_argument("--use", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # Read when torch and FAISS load, which is later.
    if args.use:
        print(json.dumps(use(args.use)))
        return
    columns = []
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as root:
            columns.append(measure(Path(root), size))
    print(f"| chunks | {' | '.join(f'{size:,}' for size in args.sizes)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column.get(name, '') for column in columns)} |")


if __name__ == "__main__":
    main()
