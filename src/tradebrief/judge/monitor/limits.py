"""Cohorts against their caps, and the portfolio against its limits."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number
from tradebrief.desk.holdings import gross_exposure
from tradebrief.desk.view import View
from tradebrief.judge.monitor.contract import Cohort, LimitUse


def gross(shares: Collection[float], unknown: int) -> float | None:
    """The exposure of what is priced. With nothing priced and something unknown, it is not 0."""
    return None if unknown and not shares else sum(map(abs, shares))


def cohort_caps(view: View) -> dict[str, float]:
    """The caps that are set by name."""
    return {
        str(name): number(cap, child(limit.pointer, name))
        for limit in view.desk.limits.limits
        if limit.name == "cohort_caps"
        for name, cap in mapping(limit.value, limit.pointer).items()
        if cap is not None
    }


def cohorts(view: View) -> list[Cohort]:
    """The most exposed first."""
    caps = cohort_caps(view)
    shared = (limit for limit in view.desk.limits.limits if limit.name == "max_cohort_exposure_pct")
    usual = next((number(limit.value, limit.pointer) for limit in shared), None)
    every = []
    for name, symbols in view.cohorts.items():
        holdings = [holding for symbol in symbols for holding in view.held.get(symbol, ())]
        own, held = [h.exposure_pct for h in holdings if h.exposure_pct is not None], len(holdings)
        unmatched = sum(s not in view.markets and s not in view.held for s in symbols)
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
    view: View,
    groups: Sequence[Cohort],
    report: Mapping[str, float | None],
) -> Iterator[LimitUse]:
    """Each limit that the state lets us measure; for one on each symbol, its worst cases."""

    def use(
        name: str, used: float | None, place: str, subject: str = "", unpriced: int = 0
    ) -> Iterator[LimitUse]:
        if (limit := view.desk.limits.number(name)) is not None:
            yield LimitUse(
                name=name, limit=limit, used=used, unpriced=unpriced, subject=subject,
                evidence=(place,),
            )  # fmt: skip

    every = {symbol: gross_exposure(held) for symbol, held in view.held.items()}
    shares = {symbol: share for symbol, share in every.items() if share is not None}
    unpriced, positions = len(every) - len(shares), view.source.origin("positions")
    reported = view.desk.report.pointer if view.desk.report else "/"
    total = gross(shares.values(), unpriced)
    yield from use("max_portfolio_exposure_pct", total, positions, unpriced=unpriced)
    if (change := report.get("return_pct")) is not None:
        yield from use(
            "max_daily_loss_pct", max(0, -change), f"{reported}/return_pct", "previous_day"
        )
    allowed = view.desk.limits.number("max_daily_risk_budget_pct")
    if allowed is not None and (spent := report.get("risk_budget_used_pct")) is not None:
        name, place = "max_daily_risk_budget_pct", f"{reported}"
        yield from use(name, allowed * spent / 100, place, "previous_day")
    if unpriced:
        yield from use("max_symbol_exposure_pct", None, positions, unpriced=unpriced)
    most = view.desk.limits.number("max_symbol_exposure_pct") or 0
    for rank, (symbol, share) in enumerate(shares.items()):
        if rank == 0 or abs(share) > most:
            yield from use("max_symbol_exposure_pct", abs(share), positions, symbol)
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
