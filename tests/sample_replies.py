"""Small synthetic replies, and states to check them against. Keywords override any field."""

USUAL_EXIT = "not is_flat and (stop_hit or target_hit)"
NOW = "2024-03-01T12:00:00Z"


def entry(**changes):
    return {
        "id": "dip",
        "symbol": "SOL-USD",
        "timeframe": "1h",
        "direction": "long",
        "category": "mean_reversion",
        "entry_rule": "is_flat and rsi_14 < 35",
        "exit_rule": USUAL_EXIT,
        "stop_loss_pct": 2.0,
        "target_anchor_type": "r_multiple_2",
    } | changes


def way_out(**changes):
    fields = {"id": "out", "direction": "exit", "entry_rule": "", "stop_loss_pct": None}
    return entry(**fields | changes)


def emergency(**changes):
    fields = {"category": "emergency_exit", "exit_rule": "unrealized_pnl_pct < -4"}
    return way_out(**fields | changes)


def plan(*triggers, **changes):
    return {
        "generated_at": NOW,
        "valid_until": "2024-03-02T12:00:00Z",
        "regime": "range",
        "triggers": list(triggers or [entry()]),
        "sizing_rules": [sizing()],
    } | changes


def sizing(**changes):
    return {"symbol": "SOL-USD", "sizing_mode": "fixed_fraction", "target_risk_pct": 0.1} | changes


def verdict(**changes):
    return {
        "score": 58.0,
        "constraints": {"disabled_trigger_ids": ["dip"], "risk_mode": "conservative"},
        "strategist_constraints": {"must_fix": ["Wait for a lower RSI."]},
        "attribution": attribution(),
    } | changes


def attribution(**changes):
    return {"primary_attribution": "trigger", "evidence": {"notes": "Early entries."}} | changes


def recommendation(*actions):
    return {"actions": list(actions), "rationale": "Exposure is bunched."}


def action(kind="flatten_only", **changes):
    return {"kind": kind, "evidence": ["/portfolio/positions"]} | changes


def state(**context):
    values = {"as_of": NOW, "close": 100.0, "rsi_14": 41.0, "atr_14": 1.5, "my_signal": 0.3}
    return {
        "portfolio": {"equity": 10_000.0, "cash": 9_000.0, "positions": {"SOL-USD": 10.0}},
        "assets": [
            {"symbol": name, "indicators": [values | {"timeframe": tf} for tf in ("1h", "4h")]}
            for name in ("SOL-USD", "DOT-USD")
        ],
        "risk_params": {"max_position_risk_pct": 1.0, "max_symbol_exposure_pct": 20.0},
        "envelope": {"cohort_caps": {"alts": 30.0}},
        "cohorts": {"alts": ["SOL-USD", "DOT-USD"]},
        "global_context": context,
    }


def judge_state():
    return {
        "summary": {
            "equity": 10_000.0,
            "active_triggers": [entry(), entry(id="fade", symbol="DOT-USD")],
            "trigger_attempts": {"retired": {"attempted": 1}},
        },
        "strategy_context": {"pairs": ["SOL-USD", "DOT-USD"]},
    }


def found(checked):
    """A check's findings as short lines, such as `error no_stop /triggers/0`."""
    return [f"{f.severity} {f.code} {f.path}".strip() for f in checked.findings]
