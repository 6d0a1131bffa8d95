"""Prompts per second and peak memory of `tradebrief replay`, by input size and workers.

    python benchmarks/replay.py [--states 1000 10000] [--workers 1 2] [--large]
    python benchmarks/replay.py --overhead FILE

The states are synthetic, with one symbol on one timeframe unless `--large` is given. A rate is for
the whole command: starting up, parsing, building, counting the raw tokens and writing the run.
Exits with 1 if the prompts differ between worker counts, or if a process takes over 500 MB or over
a quarter more than it did on the smallest input.

`--overhead` sets the processor time of replaying FILE against that of only parsing and building its
states, each the least of three fresh processes. It exits with 1 past 2.5 times, or 1.5 without the
raw count, or if the file four times over takes a quarter more memory.
"""

import argparse
import gzip
import hashlib
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tradebrief import strategist
from tradebrief.backtest import replay
from tradebrief.backtest.lines import open_input, parse_line
from tradebrief.data.lines import read_lines
from tradebrief.telemetry import read_records
from tradebrief.testing import synthetic_state

MOST_MEGABYTES = 500
MOST_GROWTH = 1.25
BASE = "parse and build"
MOST_TIMES = {"replay": 2.5, "replay --no-raw": 1.5}


class Result(NamedTuple):
    prompts: int
    seconds: float
    megabytes: float
    raw_tokens: float
    digest: str


def make_state(seed: int, large: bool) -> dict[str, Any]:
    if large:
        return synthetic_state(10, ("1h", "4h"), seed=seed)
    state = synthetic_state(1, ("1h",), seed=seed)
    del state["global_context"]["latest_daily_report"]
    return state


def write_states(path: Path, count: int, large: bool) -> None:
    """Each state has its own seed, so that no cache can serve one from another."""
    with gzip.open(path, "wt", compresslevel=1) as file:
        for seed in range(count):
            print(json.dumps(make_state(seed, large)), file=file)


def measure(states: Path, run: Path, workers: int) -> Result:
    command = ["-m", "tradebrief", "replay", states, "--out", run, "--workers", str(workers)]
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL) as process:
        # The peak is that of the largest process among the command and its workers.
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit("the replay failed")
    digest, prompts, raw = hashlib.sha256(), 0, 0
    for record in read_records(run):
        digest.update(f"{record.line} {record.digest}\n".encode())
        prompts, raw = prompts + 1, raw + (record.raw_tokens or 0)
    run.unlink()
    return Result(prompts, seconds, peak_megabytes(usage), raw / prompts, digest.hexdigest())


def peak_megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def cost(way: str, states: Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of one way through the states."""
    strategist.build(synthetic_state())  # Loads the vocabulary and the reference store.
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        if way == BASE:
            with open_input(states) as file:
                for line in read_lines(file):
                    strategist.build(parse_line(line))
        else:
            replay(states, Path(folder, "run.jsonl"), raw=way == "replay")
        seconds = time.process_time() - started
    return seconds, peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))


def overhead(states: Path) -> int:
    # A fresh process each time, so that no way gains from the counts that another has cached.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    ways = [BASE, *MOST_TIMES]
    with pool, tempfile.TemporaryDirectory() as folder:
        rounds = [{way: pool.submit(cost, way, states).result() for way in ways} for _ in range(3)]
        (longer := Path(folder, states.name)).write_bytes(states.read_bytes() * 4)
        _, longer_megabytes = pool.submit(cost, "replay", longer).result()
    least = {way: min(costs[way] for costs in rounds) for way in ways}
    times = {way: seconds / least[BASE][0] for way, (seconds, _) in least.items()}
    print("| Way | Seconds | Times | Peak MB |\n|---|--:|--:|--:|")
    for way, (seconds, megabytes) in least.items():
        print(f"| {way} | {seconds:.2f} | {times[way]:.2f} | {megabytes:.0f} |")
    print(f"\nA replay of the file four times over peaks at {longer_megabytes:.0f} MB.")
    slow = any(times[way] > most for way, most in MOST_TIMES.items())
    return int(slow or longer_megabytes > least["replay"][1] * MOST_GROWTH)


def faults(results: dict[tuple[int, int], Result]) -> list[str]:
    found = []
    fewest_states, fewest_workers = min(results)
    for (count, workers), result in results.items():
        checks = {
            "prompts are missing": result.prompts != count,
            "the prompts differ": result.digest != results[count, fewest_workers].digest,
            f"over {MOST_MEGABYTES} MB": result.megabytes > MOST_MEGABYTES,
            "memory grew": result.megabytes
            > results[fewest_states, workers].megabytes * MOST_GROWTH,
        }
        found += [f"{count} states, {workers} workers: {f}" for f, bad in checks.items() if bad]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--large", action="store_true", help="ten symbols and the daily report")
    parser.add_argument("--overhead", type=Path, metavar="FILE", help="states as JSON Lines")
    args = parser.parse_args()
    if args.overhead:
        return overhead(args.overhead)

    print("| States | Raw tokens each | Workers | Seconds | Prompts/s | Peak MB of a process |")
    print("|--:|--:|--:|--:|--:|--:|")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        states, run = Path(folder, "states.jsonl.gz"), Path(folder, "run.jsonl")
        for count in args.states:
            write_states(states, count, args.large)
            for workers in args.workers:
                result = results[count, workers] = measure(states, run, workers)
                print(
                    f"| {count:,} | {result.raw_tokens:,.0f} | {workers} | {result.seconds:.1f} "
                    f"| {result.prompts / result.seconds:.0f} | {result.megabytes:.0f} |",
                    flush=True,
                )
    problems = faults(results)
    print("", *problems or ["Identical prompts on every worker count; memory is flat."], sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
