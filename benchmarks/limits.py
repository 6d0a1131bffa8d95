"""Each stated limit, from both sides, under a memory cap: `python benchmarks/limits.py` (Linux)."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from tradebrief.testing import synthetic_state

MB = 2**20
TRADEBRIEF = Path(sys.executable).with_name("tradebrief")


def run(case, expected, *words, cap=4096):
    script = f'ulimit -v {cap * 1024} && exec "$@"'
    command = ["sh", "-c", script, "sh", TRADEBRIEF, *words]
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    met = expected in text and "Traceback" not in text
    print(
        f"{case:<36} exit {child.returncode} {usage.ru_utime + usage.ru_stime:5.1f} s "
        f"{usage.ru_maxrss // 1024:5} MB  {'as stated' if met else 'UNEXPECTED: ' + text[-300:]}",
        flush=True,
    )
    return met


def states():
    state = synthetic_state()
    build = ("build", "strategist", "state.json", "--symbol", "BTC-USD")
    assets = json.dumps(state.pop("assets"))[1:-1]
    head = f'{json.dumps(state)[:-1]}, "assets": [{assets}'
    peer = ", " + json.dumps(json.loads(f"[{assets}]")[0])
    peers = (256 * MB - len(head) - 2) // len(peer.replace("BTC-USD", "S00000-USD"))
    with Path("state.json").open("w") as file:
        file.write(head)
        file.writelines(peer.replace("BTC-USD", f"S{n:05}-USD") for n in range(peers))
        file.write("]}")
    yield run(f"256 MB state, {peers + 3:,} symbols", "## BTC-USD indicators", *build)
    yield run("the same, capped at 600 MB", "out of memory", *build, cap=600)
    os.truncate("state.json", 256 * MB + 1)
    yield run("a byte over 256 MB", "limit of 256 MB", *build)
    Path("state.json").write_bytes(gzip.compress(b" " * MB) * 10_240)
    yield run("gzip that unpacks to 10 GB", "limit of 256 MB", *build)
    for depth, expected in ((100, "## Decision"), (101, "limit of 100"), (10**6, "limit of 100")):
        deep = "[" * (depth - 1) + "1" + "]" * (depth - 1)
        Path("state.json").write_text(f'{head}], "deep": {deep}}}')
        yield run(f"nesting {depth:,}", expected, *build)
    Path("state.json").write_text(head + "]}")


def plan(rule):
    trigger = {"id": "a", "symbol": "BTC-USD", "timeframe": "1h", "direction": "long"}
    trigger |= {"stop_loss_pct": 2, "entry_rule": rule, "exit_rule": "not is_flat and stop_hit"}
    times = {"generated_at": "2024-03-01T12:00:00Z", "valid_until": "2024-03-02T12:00:00Z"}
    return json.dumps({**times, "regime": "range", "sizing_rules": [], "triggers": [trigger]})


def replies():
    rule, valid, invalid = "rsi_14 < 30", '"status": "valid"', '"status": "invalid"'
    for case, expected, text in (
        ("rule of 4,000 characters", valid, plan("rsi_14".ljust(3_996) + "< 30")),
        ("rule of 4,001 characters", "4,000", plan("rsi_14".ljust(3_997) + "< 30")),
        ("rule nested 24 deep", valid, plan("(" * 24 + rule + ")" * 24)),
        ("rule nested 25 deep", invalid, plan("(" * 25 + rule + ")" * 25)),
        ("reply of 4,194,304 characters", valid, plan(rule).rjust(4 * MB, "x")),
        ("reply of 4,194,305 characters", "4,194,304", plan(rule).rjust(4 * MB + 1, "x")),
    ):
        Path("reply.txt").write_text(text)
        yield run(case, expected, "check", "plan", "reply.txt", "--json")


def documents():
    ask = ("build", "assistant", "state.json", "--question", "What is the margin rule?")
    with Path("manual.md").open("w") as file:
        sentence = "The margin on an open position is checked at each fill. "
        file.writelines(f"Rule {n}. {sentence * 9}"[:510] + "\n\n" for n in range(65_536))
    yield run("document of 32 MB", "checked at each fill", *ask, "--docs", "manual.md")
    os.truncate("manual.md", 32 * MB + 1)
    yield run("a byte over 32 MB", "limit of 32 MB", *ask, "--docs", "manual.md")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        results = [*states(), *replies(), *documents()]
    sys.exit(not all(results))
