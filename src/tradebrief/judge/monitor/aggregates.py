"""From a strategist state to the portfolio's aggregates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from tradebrief.judge.monitor.contract import (
    Aggregate,
    Cohort,
    Correlation,
    LimitUse,
    PortfolioMonitorPromptInput,
)
from tradebrief.judge.monitor.correlation import correlations
from tradebrief.prompts.markers import Omission, child
from tradebrief.prompts.times import read_time
from tradebrief.prompts.values import fields_of
from tradebrief.shaping.account import Allocation
from tradebrief.shaping.market import is_later, later
from tradebrief.shaping.reading import mapping, number, optional
from tradebrief.shaping.state import CONTEXT, State

_POSITIONS = "/portfolio/positions"
_REPORT = f"{CONTEXT}/latest_daily_report"
_READ = {
    *("portfolio", "assets", "risk_params", "envelope", "portfolio_mode", "allocations"),
    *("cohorts", "returns", "global_context"),
}
_MOST_LABELS = 6


def read(
    state: object, *, at: datetime | str | None = None, escalate: Sequence[str] = ()
) -> PortfolioMonitorPromptInput:
    """The typed contract that `build` would read from a strategist state."""
    raw = State(state, at)
    names = [escalate] if isinstance(escalate, str) else escalate
    escalated = dict.fromkeys(raw.symbols.require(name, "escalate") for name in names)
    shares = {s: p.exposure_pct for s, p in raw.held.items() if p.exposure_pct is not None}
    pairs, withheld = correlations(raw)
    report = _report(raw, withheld)
    cohorts = _cohorts(raw, shares)
    aggregates = (
        _exposure(raw, shares),
        _drawdown(raw, report),
        _concentration(shares),
        _beta(raw, shares),
        _correlation(pairs),
        *_breadth(raw),
        _allocations(raw),
    )
    withheld += [
        Omission(len(raw.assets) - len(escalated), "assets in full", "/assets"),
        Omission(len(raw.context), "context fields", CONTEXT),
        Omission(sum(bool(raw.root[key]) for key in raw.root.keys() - _READ), "other fields", "/"),
    ]
    return PortfolioMonitorPromptInput(
        decision_time=raw.decision_time,
        portfolio_mode=raw.portfolio_mode,
        envelope=raw.envelope,
        equity=raw.account.equity,
        cash=raw.account.cash,
        positions=raw.account.positions,
        aggregates=tuple(aggregate for aggregate in aggregates if aggregate.figures),
        limit_use=tuple(_limit_use(raw, shares, cohorts, report)),
        cohorts=tuple(cohorts),
        correlations=tuple(pairs),
        escalated=tuple(map(raw.instrument, escalated)),
        withheld=tuple(omission for omission in withheld if omission.count),
    )


def _aggregate(name: str, figures: Mapping[str, float | None], *evidence: str) -> Aggregate:
    known = {key: value for key, value in figures.items() if value is not None}
    return Aggregate(name=name, figures=known, evidence=evidence)


def _report(state: State, withheld: list[Omission]) -> dict[str, float | None]:
    """The two figures of the previous day that bear on the limits."""
    report = mapping(state.context.get("latest_daily_report"), _REPORT)
    if is_later(optional(read_time, report, "date", _REPORT), state.decision_time):
        withheld.append(later(1, "reports", _REPORT))
        return {}
    budget = fields_of(report.get("risk_budget")) or {}
    return {
        "return_pct": optional(number, report, "return_pct", _REPORT),
        "used_pct": optional(number, budget, "used_pct", f"{_REPORT}/risk_budget"),
    }


def _exposure(state: State, shares: Mapping[str, float]) -> Aggregate:
    positions = state.account.positions
    figures = {
        "gross_pct": sum(map(abs, shares.values())),
        "net_pct": sum(shares.values()),
        "long_pct": sum(share for share in shares.values() if share > 0),
        "short_pct": sum(share for share in shares.values() if share < 0),
        "longs": sum(position.quantity > 0 for position in positions),
        "shorts": sum(position.quantity < 0 for position in positions),
        "unpriced_positions": len(positions) - len(shares) or None,
    }
    return _aggregate("exposure", figures, _POSITIONS)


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
        "drawdown", figures, "/portfolio", *([_REPORT] if report.get("return_pct") else [])
    )


def _concentration(shares: Mapping[str, float]) -> Aggregate:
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
    }
    return _aggregate("concentration", figures, _POSITIONS)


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
    sized = [(a.requested, a.approved) for a in every if a.requested and a.approved is not None]
    figures = {"requests": len(every), "clipped": sum(abs(b) < abs(a) for a, b in sized)}
    return _aggregate("allocations", figures if every else {}, "/allocations")


def _cohorts(state: State, shares: Mapping[str, float]) -> list[Cohort]:
    """The most exposed first."""
    caps = fields_of(state.envelope.get("cohort_caps")) or {}
    cohorts = []
    for name, symbols in state.cohorts.items():
        own = [shares[symbol] for symbol in symbols if symbol in shares]
        cap = caps.get(name, state.envelope.number("max_cohort_exposure_pct"))
        cohorts.append(
            Cohort(
                name=name,
                symbols=len(symbols),
                held=sum(symbol in state.held for symbol in symbols),
                gross_pct=sum(map(abs, own)),
                net_pct=sum(own),
                cap_pct=None if cap is None else number(cap, child("/envelope/cohort_caps", name)),
            )
        )
    return sorted(cohorts, key=lambda cohort: (-cohort.gross_pct, cohort.name))


def _limit_use(
    state: State,
    shares: Mapping[str, float],
    cohorts: Sequence[Cohort],
    report: Mapping[str, float | None],
) -> Iterator[LimitUse]:
    """Each limit that the state lets us measure; for one on each symbol, its worst cases."""

    def use(name: str, used: float | None, evidence: str, subject: str = "") -> Iterator[LimitUse]:
        if used is not None and (limit := state.envelope.number(name)) is not None:
            yield LimitUse(name=name, limit=limit, used=used, subject=subject, evidence=(evidence,))

    yield from use("max_portfolio_exposure_pct", sum(map(abs, shares.values())), _POSITIONS)
    if (change := report.get("return_pct")) is not None:
        yield from use(
            "max_daily_loss_pct", max(0, -change), f"{_REPORT}/return_pct", "previous_day"
        )
    allowed = state.envelope.number("max_daily_risk_budget_pct")
    if allowed is not None and (spent := report.get("used_pct")) is not None:
        name, place = "max_daily_risk_budget_pct", f"{_REPORT}/risk_budget"
        yield from use(name, allowed * spent / 100, place, "previous_day")
    most = state.envelope.number("max_symbol_exposure_pct") or 0
    for rank, (symbol, share) in enumerate(shares.items()):
        if rank == 0 or abs(share) > most:
            yield from use("max_symbol_exposure_pct", abs(share), _POSITIONS, symbol)
    for cohort in cohorts:
        if cohort.cap_pct is not None and cohort.gross_pct > cohort.cap_pct:
            yield LimitUse(
                name="cohort_cap",
                limit=cohort.cap_pct,
                used=cohort.gross_pct,
                subject=cohort.name,
                evidence=(child("/cohorts", cohort.name),),
            )
