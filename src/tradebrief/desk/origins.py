"""Where each part of a desk lies in what the user passed, so that markers can point at it.

A contract carries its own table only where that differs from the host's. So a saved contract with
no table, as all those of release 0.1 are, points into the host state that it was read from.
"""

from collections.abc import Mapping

Origins = Mapping[str, str]

DESK: Origins = {
    **{part: f"/{part}" for part in ("account", "markets", "positions", "orders", "fills")},
    **{part: f"/{part}" for part in ("triggers", "context", "advice", "review")},
    "structures": "/markets",
    "factors": "/markets",
    "attempts": "/review/attempts",
    "metrics": "/review/metrics",
    "risk_state": "/review/risk_state",
    "ratings": "/review/ratings",
}
HOST_STRATEGIST: Origins = {
    "account": "/portfolio",
    "markets": "/assets",
    "positions": "/portfolio/positions",
    "fills": "/global_context/recent_activity/orders",
    "triggers": "/previous_triggers",
    "context": "/global_context",
    "advice": "/global_context",
    "factors": "/global_context/factor_exposures",
}
HOST_JUDGE: Origins = {
    "account": "/summary",
    "markets": "/summary",
    "review": "/summary",
    "positions": "/summary/positions_end",
    "fills": "/summary/fills_since_last_judge",
    "triggers": "/summary/active_triggers",
    "structures": "/summary/market_structure",
    "attempts": "/summary/trigger_attempts",
    "metrics": "/summary/trade_metrics",
    "risk_state": "/summary/risk_state",
    "ratings": "/summary/position_quality",
}
