"""`signals` against a default strategist build, on the same synthetic desks and host states.

    python benchmarks/signals.py

The plan has a long, a short and an emergency exit for every symbol. Each state is raw JSON that
neither side has seen, as on a backtest's next bar. A host's prompt is for its one recommended
symbol, while `signals` runs them all.
"""

import gc
import json
from time import process_time

from tradebrief import strategist
from tradebrief.testing import synthetic_desk, synthetic_state

STATES = 20
SHAPES = [(1, ("1h",)), (3, ("1h", "4h")), (10, ("1h", "4h")), (10, ("15m", "1h", "4h", "1d"))]
RULES = {
    "long": "is_flat and close > sma_medium and rsi_14 between 45 and 70",
    "short": "is_flat and close < sma_medium and rsi_14 between 30 and 55",
}


def desk(count: int, timeframes: tuple[str, ...], seed: int) -> dict:
    return json.loads(synthetic_desk(count, timeframes, seed=seed).model_dump_json())


SOURCES = {
    "desk": desk,
    "flat desk": lambda *shape: desk(*shape) | {"positions": [], "orders": [], "fills": []},
    "host": lambda count, timeframes, seed: synthetic_state(count, timeframes, seed=seed),
    "flat host": lambda count, timeframes, seed: synthetic_state(
        count, timeframes, seed=seed, positions=0
    ),
}


def plan_for(symbols: list[str]) -> strategist.Plan:
    entry = {
        "exit_rule": "not is_flat and (stop_hit or target_hit)",
        "stop_anchor_type": "atr",
        "target_anchor_type": "r_multiple_2",
    }
    kinds = [{"direction": side, "entry_rule": rule, **entry} for side, rule in RULES.items()]
    panic = {"category": "emergency_exit", "exit_rule": "unrealized_pnl_pct < -5"}
    kinds.append({"direction": "exit", "entry_rule": "false", **panic})
    size = {"sizing_mode": "fixed_fraction", "target_risk_pct": 0.1}
    return strategist.Plan(
        generated_at="2000-01-01T00:00Z",
        valid_until="2100-01-01T00:00Z",
        regime="mixed",
        triggers=[
            {"id": f"{symbol}_{kind['direction']}", "symbol": symbol, "timeframe": "1h", **kind}
            for symbol in symbols
            for kind in kinds
        ],
        sizing_rules=[{"symbol": symbol, **size} for symbol in symbols],
    )


def measure(kind: str, count: int, timeframes: tuple[str, ...]) -> None:
    seconds, decisions = {"signals": 0.0, "build": 0.0}, 0
    for seed in range(STATES + 1):
        text = json.dumps(SOURCES[kind](count, timeframes, seed))
        one, other = json.loads(text), json.loads(text)
        plan = plan_for([market["symbol"] for market in one.get("markets") or one["assets"]])
        gc.collect()
        start = process_time()
        found = strategist.signals(plan, one)
        middle = process_time()
        strategist.build(other)
        if seed:  # The first round loads the vocabulary and the references.
            seconds["signals"] += middle - start
            seconds["build"] += process_time() - middle
            decisions += len(found.decisions)
    ours, build = (total / STATES * 1e3 for total in seconds.values())
    print(
        f"{kind} {count}x{len(timeframes)}: ratio {ours / build:.2f}; signals {ours:.2f} ms, "
        f"build {build:.2f} ms; {decisions / STATES:.1f} decisions a bar"
    )


if __name__ == "__main__":
    for kind in SOURCES:
        for shape in SHAPES:
            measure(kind, *shape)
