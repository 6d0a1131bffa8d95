"""From a strategist state to the portfolio's aggregates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number, optional
from tradebrief.data.times import read_time
from tradebrief.data.values import fields_of
from tradebrief.judge.contract import refuse_contract
from tradebrief.judge.monitor import limits
from tradebrief.judge.monitor.contract import Aggregate, Correlation, PortfolioMonitorPromptInput
from tradebrief.judge.monitor.correlation import correlations
from tradebrief.judge.monitor.limits import POSITIONS, REPORT
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.account import Allocation
from tradebrief.shaping.dated import is_future
from tradebrief.shaping.market import later
from tradebrief.shaping.state import CONTEXT, State

_READ = {
    *("portfolio", "assets", "risk_params", "envelope", "portfolio_mode", "allocations"),
    *("cohorts", "returns", "global_context"),
}
_MOST_LABELS = 6


def read(
    state: object, *, at: datetime | str | None = None, escalate: Sequence[str] = ()
) -> PortfolioMonitorPromptInput:
    """The typed contract that `build` would read from a strategist state."""
    refuse_contract(state, "monitor")
    raw = State(state, at)
    escalated = raw.symbols.require_each(escalate, "escalate")
    shares = {s: p.exposure_pct for s, p in raw.held.items() if p.exposure_pct is not None}
    pairs, withheld = correlations(raw)
    report, older = _report(raw, withheld)
    cohorts = limits.cohorts(raw, shares)
    aggregates = (
        _exposure(raw, shares),
        _drawdown(raw, report),
        *older,
        _concentration(raw, shares),
        _beta(raw, shares),
        _correlation(pairs),
        *_breadth(raw),
        _allocations(raw),
        _stray_caps(raw),
    )
    withheld += [
        Omission(len(raw.assets) - len(escalated), "assets in full", "/assets"),
        Omission(len(raw.context), "context fields", CONTEXT),
        Omission(sum(_holds(raw.root[k]) for k in raw.root.keys() - _READ), "other fields", "/"),
    ]
    return PortfolioMonitorPromptInput(
        decision_time=raw.decision_time,
        portfolio_mode=raw.portfolio_mode,
        # Limits and triggers are shared with other builds, and the caller may change a contract.
        envelope=raw.envelope.model_copy(deep=True),
        equity=raw.account.equity,
        cash=raw.account.cash,
        positions=raw.account.positions,
        aggregates=tuple(aggregate for aggregate in aggregates if aggregate.figures),
        limit_use=tuple(limits.limit_use(raw, shares, cohorts, report)),
        cohorts=tuple(cohorts),
        correlations=tuple(pairs),
        escalated=tuple(raw.instrument(symbol).model_copy(deep=True) for symbol in escalated),
        withheld=tuple(omission for omission in withheld if omission.count),
    )


def _aggregate(name: str, figures: Mapping[str, float | None], *evidence: str) -> Aggregate:
    known = {key: value for key, value in figures.items() if value is not None}
    return Aggregate(name=name, figures=known, evidence=evidence)


def _holds(value: object) -> bool:
    """Whether there is anything in a value. An array has no truth to ask for."""
    return bool(value) if isinstance(value, str | list | tuple | dict) else value is not None


def _report(
    state: State, withheld: list[Omission]
) -> tuple[dict[str, float | None], list[Aggregate]]:
    """The previous day's figures that bear on the limits, or an older report under its date."""
    report = mapping(state.context.get("latest_daily_report"), REPORT)
    now = state.decision_time
    if is_future(report.get("date"), now, f"{REPORT}/date"):
        withheld.append(later(1, "reports", REPORT))
        return {}, []
    budget = fields_of(report.get("risk_budget")) or {}
    figures = {
        "return_pct": optional(number, report, "return_pct", REPORT),
        "risk_budget_used_pct": optional(number, budget, "used_pct", f"{REPORT}/risk_budget"),
    }
    dated = optional(read_time, report, "date", REPORT)
    if dated and now and (days := (now.date() - dated.date()).days) > 1:
        return {}, [_aggregate(f"report of {dated.date()}", {"age_days": days, **figures}, REPORT)]
    return figures, []


def _exposure(state: State, shares: Mapping[str, float]) -> Aggregate:
    positions = state.account.positions
    totals = {
        "gross_pct": sum(map(abs, shares.values())),
        "net_pct": sum(shares.values()),
        "long_pct": sum(share for share in shares.values() if share > 0),
        "short_pct": sum(share for share in shares.values() if share < 0),
    }
    figures = {
        **(totals if shares or not positions else {}),
        "longs": sum(position.quantity > 0 for position in positions),
        "shorts": sum(position.quantity < 0 for position in positions),
        "unpriced_positions": len(positions) - len(shares) or None,
    }
    return _aggregate("exposure", figures, POSITIONS)


def _drawdown(state: State, report: Mapping[str, float | None]) -> Aggregate:
    account = state.account
    deepest = account.max_drawdown_90d
    figures = {
        "max_drawdown_90d": deepest,
        "max_drawdown_90d_pct": None if deepest is None else deepest * 100,
        "previous_day_return_pct": report.get("return_pct"),
        **account.model_dump(include={"realized_pnl_7d", "realized_pnl_30d", "sharpe_30d"}),
        **account.model_dump(include={"win_rate_30d", "profit_factor_30d"}),
    }
    return _aggregate(
        "drawdown", figures, "/portfolio", *([REPORT] if report.get("return_pct") else [])
    )


def _concentration(state: State, shares: Mapping[str, float]) -> Aggregate:
    sizes = sorted(map(abs, shares.values()), reverse=True)
    gross = sum(sizes)
    squares = sum((size / gross) ** 2 for size in sizes) if gross else 0
    if not squares > 0:
        return _aggregate("concentration", {})
    figures = {
        "largest_share_of_gross_pct": sizes[0] / gross * 100,
        "top3_share_of_gross_pct": sum(sizes[:3]) / gross * 100,
        "hhi": squares,
        "effective_positions": 1 / squares,
        "unpriced_positions": len(state.held) - len(shares) or None,
    }
    return _aggregate("concentration", figures, POSITIONS)


def _beta(state: State, shares: Mapping[str, float]) -> Aggregate:
    """Each factor's beta, weighted by signed exposure."""
    totals: dict[str, float] = {}
    covered = 0
    for symbol, share in shares.items():
        factors = state.factors(symbol)
        named = {"beta_market": factors.beta_market, **factors.other} if factors else {}
        betas = {
            name: number(beta, child(state.exposures.pointer, symbol))
            for name, beta in named.items()
            if name.startswith("beta_") and isinstance(beta, int | float) and beta == beta
        }
        covered += bool(betas)
        for name, beta in betas.items():
            totals[name] = totals.get(name, 0) + beta * share / 100
    figures: dict[str, float | None] = dict(sorted(totals.items())[:_MOST_LABELS])
    if figures:
        figures["positions_without_beta"] = len(state.held) - covered or None
    return _aggregate("beta", figures, state.exposures.pointer)


def _correlation(pairs: Sequence[Correlation]) -> Aggregate:
    values = [pair.value for pair in pairs]
    figures = (
        {"mean": sum(values) / len(values), "max": max(values), "pairs": len(values)}
        if values
        else {}
    )
    return _aggregate("correlation", figures, "/returns")


def _breadth(state: State) -> Iterator[Aggregate]:
    peers = [state.peer(symbol) for symbol in state.assets]
    stale = sum(peer.age.endswith("stale") for peer in peers)
    yield _aggregate("breadth", {"symbols": len(peers), "stale": stale or None}, "/assets")
    for label in ("trend_state", "vol_state", "regime"):
        counts = Counter(getattr(peer, label) or "unknown" for peer in peers)
        ranked = sorted(counts.items(), key=lambda count: (-count[1], count[0]))
        rest = sum(count for _, count in ranked[_MOST_LABELS:])
        yield _aggregate(
            f"symbols by {label}", {"others": rest or None, **dict(ranked[:_MOST_LABELS])}
        )


def _allocations(state: State) -> Aggregate:
    entries = state.by_symbol(state.root, "allocations", "").items()
    every = [Allocation.read(raw, pointer) for _, raw, pointer in entries]
    sized = [sizes for sizes in map(_sizes, every) if sizes]
    figures = {
        "requests": len(every),
        "clipped": sum(abs(approved) < abs(asked) for asked, approved in sized) if sized else None,
        "without_sizes": len(every) - len(sized) or None,
    }
    return _aggregate("allocations", figures if every else {}, "/allocations")


def _sizes(allocation: Allocation) -> tuple[float, float] | None:
    """What was requested and approved, in one unit: plain, or with a suffix such as `_pct`."""
    given = {**allocation.other, "requested": allocation.requested, "approved": allocation.approved}
    for name in sorted(given):
        if name.startswith("requested"):
            sizes = given[name], given.get(name.replace("requested", "approved", 1))
            known = [s for s in sizes if isinstance(s, int | float) and not isinstance(s, bool)]
            if len(known) == 2:
                return known[0], known[1]
    return None


def _stray_caps(state: State) -> Aggregate:
    """A cap under a misspelt name would otherwise bind nothing, unnoticed."""
    stray = sorted(cap for cap in limits.cohort_caps(state).items() if cap[0] not in state.cohorts)
    figures = {"others": len(stray[_MOST_LABELS:]) or None, **dict(stray[:_MOST_LABELS])}
    return _aggregate("caps that name no cohort", figures)
