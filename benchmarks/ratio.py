"""A default strategist build against compact `json.dumps` plus one token count.

    python benchmarks/ratio.py FILE...

Every state of the files is seen once, in order, as a backtest or a live service sees them.
"""

import gc
import json
import sys
from statistics import median
from time import perf_counter

from tradebrief import strategist
from tradebrief.evaluation.states import read_states
from tradebrief.prompts.counting import encoder
from tradebrief.testing import synthetic_state


def main(files: list[str]) -> None:
    states = [state for _, state in read_states(files)]
    strategist.build(synthetic_state())  # Loads the vocabulary and the reference store.
    encode = encoder()
    gc.collect()
    gc.freeze()  # Or whichever side set off a full collection would pay to walk all the states.
    builds, dumps = [], []
    for state in states:
        start = perf_counter()
        strategist.build(state)
        middle = perf_counter()
        encode(json.dumps(state, separators=(",", ":")))
        builds.append(middle - start)
        dumps.append(perf_counter() - middle)
    print(
        f"{len(states)} states: ratio {sum(builds) / sum(dumps):.3f}; "
        f"median build {median(builds) * 1e3:.1f} ms, dump and count {median(dumps) * 1e3:.1f} ms"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
