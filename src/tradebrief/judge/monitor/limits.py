"""Cohorts against their caps, and the portfolio against its limits."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number
from tradebrief.judge.monitor.contract import Cohort, LimitUse
from tradebrief.shaping.state import CONTEXT, State

POSITIONS = "/portfolio/positions"
REPORT = f"{CONTEXT}/latest_daily_report"


def gross(shares: Collection[float], unknown: int) -> float | None:
    """The exposure of what is priced. With nothing priced and something unknown, it is not 0."""
    return None if unknown and not shares else sum(map(abs, shares))


def cohort_caps(state: State) -> dict[str, float]:
    """The caps that are set by name."""
    return {
        str(name): number(cap, child(limit.pointer, name))
        for limit in state.envelope.limits
        if limit.name == "cohort_caps"
        for name, cap in mapping(limit.value, limit.pointer).items()
        if cap is not None
    }


def cohorts(state: State, shares: Mapping[str, float]) -> list[Cohort]:
    """The most exposed first."""
    caps = cohort_caps(state)
    shared = (limit for limit in state.envelope.limits if limit.name == "max_cohort_exposure_pct")
    usual = next((number(limit.value, limit.pointer) for limit in shared), None)
    every = []
    for name, symbols in state.cohorts.items():
        own = [shares[symbol] for symbol in symbols if symbol in shares]
        held = sum(symbol in state.held for symbol in symbols)
        unmatched = sum(s not in state.assets and s not in state.held for s in symbols)
        total = gross(own, held - len(own) + unmatched)
        every.append(
            Cohort(
                name=name,
                symbols=len(symbols),
                held=held,
                gross_pct=total,
                net_pct=None if total is None else sum(own),
                cap_pct=caps.get(name, usual),
                unpriced=held - len(own),
                unmatched=unmatched,
            )
        )
    return sorted(every, key=lambda cohort: (-(cohort.gross_pct or 0), cohort.name))


def limit_use(
    state: State,
    shares: Mapping[str, float],
    groups: Sequence[Cohort],
    report: Mapping[str, float | None],
) -> Iterator[LimitUse]:
    """Each limit that the state lets us measure; for one on each symbol, its worst cases."""

    def use(
        name: str, used: float | None, place: str, subject: str = "", unpriced: int = 0
    ) -> Iterator[LimitUse]:
        if (limit := state.envelope.number(name)) is not None:
            yield LimitUse(
                name=name, limit=limit, used=used, unpriced=unpriced, subject=subject,
                evidence=(place,),
            )  # fmt: skip

    unpriced = len(state.held) - len(shares)
    total = gross(shares.values(), unpriced)
    yield from use("max_portfolio_exposure_pct", total, POSITIONS, unpriced=unpriced)
    if (change := report.get("return_pct")) is not None:
        yield from use(
            "max_daily_loss_pct", max(0, -change), f"{REPORT}/return_pct", "previous_day"
        )
    allowed = state.envelope.number("max_daily_risk_budget_pct")
    if allowed is not None and (spent := report.get("risk_budget_used_pct")) is not None:
        name, place = "max_daily_risk_budget_pct", f"{REPORT}/risk_budget"
        yield from use(name, allowed * spent / 100, place, "previous_day")
    if unpriced:
        yield from use("max_symbol_exposure_pct", None, POSITIONS, unpriced=unpriced)
    most = state.envelope.number("max_symbol_exposure_pct") or 0
    for rank, (symbol, share) in enumerate(shares.items()):
        if rank == 0 or abs(share) > most:
            yield from use("max_symbol_exposure_pct", abs(share), POSITIONS, symbol)
    for cohort in groups:
        if cohort.cap_pct is not None and (cohort.gross_pct or 0) > cohort.cap_pct:
            yield LimitUse(
                name="cohort_cap",
                limit=cohort.cap_pct,
                used=cohort.gross_pct,
                unpriced=cohort.unpriced,
                subject=cohort.name,
                evidence=(child("/cohorts", cohort.name),),
            )
