"""Time and peak memory from a state in memory to a finished text."""

import gc
import json
import tracemalloc
from collections.abc import Callable
from statistics import mean, median
from time import perf_counter, process_time

from findings import Findings, States

from tradebrief import Budget, strategist
from tradebrief.evaluation import layouts
from tradebrief.evaluation.layouts import Task
from tradebrief.evaluation.ranking import ranked_rows
from tradebrief.strategist.instructions import fixed_text
from tradebrief.testing import synthetic_state

BUDGET = Budget(6_000)
MOST_OF_RAW = 0.1
MOST_OF_PRIOMPT = 0.6
TIGHT = Budget(2_600)
MOST_OF_ROOMY = 1.4
MOST_GROWTH = 14
RAW, RENDER = "raw JSON and one count", "priompt, rows given"


def _task(state: dict[str, object]) -> Task:
    """The symbol is found without a build, which would warm our caches for this state."""
    pick = (state.get("global_context") or {}).get("instrument_recommendation") or {}
    symbol = pick.get("selected_symbol") or state["assets"][0]["symbol"]
    return Task(state, symbol, BUDGET, fixed_text())


def _jobs(task: Task) -> dict[str, Callable[[], object]]:
    lines = list(layouts.csv_lines(ranked_rows(task.state, task.symbol)))
    return {
        "tradebrief": lambda: strategist.build(task.state, symbol=task.symbol, budget=BUDGET),
        RAW: lambda: layouts.count(json.dumps(task.state, separators=(",", ":"))),
        "ranked JSON": lambda: layouts.ranked_json(task),
        "TOON": lambda: layouts.toon(task),
        "priompt": lambda: layouts.priompt(task),
        RENDER: lambda: layouts.render_priompt(task, lines),
    }


def warm_up(states: States) -> None:
    """Load every library, on states that are never timed."""
    for state in states:
        for job in _jobs(_task(state)).values():
            job()


def _milliseconds(job: Callable[[], object]) -> float:
    start = perf_counter()
    job()
    return 1_000 * (perf_counter() - start)


def _megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _tight_over_roomy(states: States) -> float:
    """Processor time at the tight budget over that at the roomy one, taken in turns."""
    times: dict[Budget, list[float]] = {TIGHT: [], BUDGET: []}
    for turn, task in enumerate(map(_task, states * max(1, 60 // len(states)))):
        # The second build of a state finds its caches warm, so each budget goes first in turn.
        for budget in (TIGHT, BUDGET) if turn % 2 else (BUDGET, TIGHT):
            start = process_time()
            strategist.build(task.state, symbol=task.symbol, budget=budget)
            times[budget].append(process_time() - start)
    return median(times[TIGHT]) / median(times[BUDGET])


def scaling(found: Findings) -> None:
    """`build_each` on synthetic states, and on ones with ten times the symbols."""
    gc.collect()
    gc.freeze()  # Or the larger state would pay to walk what earlier measurements left.
    for few in (10, 30):
        # The sizes take turns, so that a busy spell slows both.
        ratio = median(_growth(few, turn) for turn in range(5))
        goal = f"build_each grows at most {MOST_GROWTH} times"
        found.target(goal, f"{few} to {10 * few} symbols", f"{ratio:.1f}", ratio <= MOST_GROWTH)
    gc.unfreeze()


def _growth(few: int, turn: int) -> float:
    """One large state, over the mean of ten small ones."""
    small = [_each(few, seed) for seed in range(10 * turn, 10 * turn + 10)]
    return _each(10 * few, turn) / mean(small)


def _each(symbols: int, seed: int) -> float:
    """Processor time on a new state. A small one, built twice, would be served from the caches."""
    state = synthetic_state(symbols, seed=1_000 * symbols + seed)
    start = process_time()
    strategist.build_each(state)
    return process_time() - start


def measure(name: str, states: States, found: Findings) -> None:
    """Each layout sees each state once, in turn, so that a busy spell slows them all."""
    if not all(isinstance(state, dict) and state.get("assets") for state in states):
        raise SystemExit(f"{name}: give strategist states; `tradebrief eval` measures a judge's")
    every = [_jobs(_task(state)) for state in states]
    gc.collect()
    gc.freeze()  # Or whichever job set off a full collection would pay to walk all the states.
    times = [{layout: _milliseconds(job) for layout, job in jobs.items()} for jobs in every]
    gc.unfreeze()
    taken = {layout: median(one[layout] for one in times) for layout in times[0]}
    for layout, job in every[0].items():
        cells = {"Time (ms)": f"{taken[layout]:,.1f}", "Peak (MB)": f"{_megabytes(job):,.2f}"}
        found.row("Time and memory", {"States": name, "Layout": layout, **cells})
    ratio = taken["tradebrief"] / taken["priompt"]
    goal = f"Under {MOST_OF_PRIOMPT} of priompt's time"
    found.target(goal, name, f"{ratio:.2f}", ratio < MOST_OF_PRIOMPT)
    if len(states[0]["assets"]) == 10:
        ratio = taken["tradebrief"] / taken[RAW]
        found.target(f"Within {MOST_OF_RAW} of {RAW}", name, f"{ratio:.3f}", ratio <= MOST_OF_RAW)
        ratio = _tight_over_roomy(states)
        goal = f"At {TIGHT.total:,} tokens, within {MOST_OF_ROOMY} of a roomy build's time"
        found.target(goal, name, f"{ratio:.2f}", ratio <= MOST_OF_ROOMY)
