"""A build from a host's state, against the same build in another checkout.

    git worktree add ../released COMMIT
    python benchmarks/release.py ../released [FILE...]

The two take turns in processes of their own, and each role's fastest turn counts.
The target is 1.1 of the last release's time.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import process_time

TURNS = 5
MOST_STATES = 30


def measure(files: list[str]) -> dict[str, float]:
    """Seconds for one build of each state, by role. Only the released interface is used."""
    import gc
    import logging

    from tradebrief import assistant, judge, monitor, strategist
    from tradebrief.evaluation.states import read_states
    from tradebrief.testing import synthetic_judge_state, synthetic_state

    logging.disable()
    made = (
        make(10, seed=n)
        for n in range(MOST_STATES)
        for make in (synthetic_state, synthetic_judge_state)
    )
    given = (state for _, state in read_states(files)) if files else made
    states = [
        json.loads(json.dumps(state))
        for state, _ in zip(given, range(2 * MOST_STATES), strict=False)
    ]
    judged, planned = (
        [s for s in states if ("summary" in s) == is_judged] for is_judged in (True, False)
    )
    roles = {
        "strategist": (strategist.build, planned),
        "monitor": (monitor.build, planned),
        "judge": (judge.build, judged),
        "assistant": (lambda state: assistant.build(state, "How is ETH doing?"), planned[:10]),
    }
    seconds = {}
    for name, (build, own) in roles.items():
        if own:
            build(own[-1])  # Loads the vocabulary and the reference store.
            gc.collect()
            gc.freeze()
            start = process_time()
            for state in own:
                build(state)
            seconds[name] = (process_time() - start) / len(own)
    return seconds


def main(other: str, *files: str) -> None:
    roots = {"theirs": Path(other), "ours": Path(__file__).parents[1]}
    turns: dict[str, list[dict[str, float]]] = {name: [] for name in roots}
    for _ in range(TURNS):
        for name, root in roots.items():
            environment = {**os.environ, "PYTHONPATH": str(root / "src")}
            printed = subprocess.check_output(
                [sys.executable, __file__, "--turn", *files], env=environment
            )
            turns[name].append(json.loads(printed))
    for role in turns["ours"][0]:
        theirs, ours = (min(turn[role] for turn in turns[name]) for name in roots)
        print(f"{role}: {ours * 1e3:.2f} ms against {theirs * 1e3:.2f}: {ours / theirs:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--turn"]:
        print(json.dumps(measure(sys.argv[2:])))
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
