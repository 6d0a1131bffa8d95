"""A whole `tradebrief build` in a new process, against importing what it stands on."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from findings import Findings

MOST_TIMES = 4
ROUNDS = 5
IMPORTS = "import tiktoken, faiss, pydantic"


def _seconds(folder: str, *arguments: str) -> float:
    # An installed package has its bytecode, so both sides get to keep theirs.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    start = perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=env)
    return perf_counter() - start


def measure(state: object, found: Findings) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "state.json")
        file.write_text(json.dumps(state), encoding="utf-8")
        commands = (("-m", "tradebrief", "build", "strategist", str(file)), ("-c", IMPORTS))
        # The first round is not counted: it writes bytecode and fills the disk's cache.
        _, *rounds = [
            [_seconds(folder, *command) for command in commands] for _ in range(ROUNDS + 1)
        ]
    build, imports = map(median, zip(*rounds, strict=True))
    measured = f"{build / imports:.1f} times ({build:.2f} s and {imports:.2f} s)"
    target = f"Cold build within {MOST_TIMES} times `{IMPORTS}`"
    found.target(target, "10 symbols", measured, build <= MOST_TIMES * imports)
