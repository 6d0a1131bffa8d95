"""Building strategist prompts."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from tradebrief.data.errors import InputError
from tradebrief.data.frozen import changed
from tradebrief.desk.symbols import symbol_key
from tradebrief.profiles import BudgetLike, budget_for
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.schema import SchemaName
from tradebrief.retrieval import Conditions, Routing, Store, route
from tradebrief.shaping.account import side_of
from tradebrief.shaping.market import Instrument
from tradebrief.shaping.state import State
from tradebrief.strategist import timeframes
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.contract import Mode
from tradebrief.strategist.modes import contract_for
from tradebrief.strategist.role import ROLE
from tradebrief.strategist.sections import priorities
from tradebrief.telemetry import observe, retrieval_span

_SMALL_BUDGET = 6_000


class Options(TypedDict, total=False):
    """The further keywords of `build`."""

    at: datetime | str | None
    """The decision time, in place of the state's own. Later data is dropped and counted."""
    timeframes: Sequence[str] | Literal["template"] | None
    """Show only these timeframes, or those of the routed template."""
    escalate: Sequence[str]
    """Other symbols whose snapshots a one-symbol prompt may see."""
    schema: SchemaName
    store: Store | str | os.PathLike[str] | None
    """Your own reference store, which adds to the built-in library."""
    files: str | os.PathLike[str] | None
    """A folder of documents to search as well."""
    role: Role[Brief]
    """`ROLE` with your own changes."""
    flags: Mapping[str, bool] | None
    """Providers to switch on or off for this prompt, such as `{"references": False}`."""


def build(
    state: object,
    *,
    symbol: str | None = None,
    mode: Mode | None = None,
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> Prompt:
    """The strategist's prompt for `state`: a dict, a pydantic model or a typed contract.

    With `symbol`, a recommended symbol or only one asset, the mode defaults to
    `symbol_local_preferred`, and otherwise to `multi_symbol_compact`.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"build() got an unexpected keyword argument {min(unknown)!r}")
    return observe("strategist", lambda: _build(state, symbol, mode, budget, options))


def build_each(
    state: object,
    *,
    mode: Mode = "symbol_local_preferred",
    budget: BudgetLike = None,
    **options: Unpack[Options],
) -> dict[str, Prompt]:
    """A prompt for each asset of a raw state, by symbol."""
    if mode in ("multi_symbol_compact", "multi_symbol_full"):
        raise InputError("mode", f"{mode} covers all symbols in one prompt; use build()")
    read = State(state, options.get("at"))
    return {s: build(read, symbol=s, mode=mode, budget=budget, **options) for s in read.assets}


def _build(
    state: object, symbol: str | None, mode: Mode | None, budget: BudgetLike, options: Options
) -> Prompt:
    contract, mode = contract_for(
        state, symbol, mode, options.get("at"), options.get("escalate", ())
    )
    schema = options.get("schema", "schema_core")
    role, flags = options.get("role", ROLE), options.get("flags")
    brief = Brief.of(contract, mode, budget_for("strategist", budget))
    retrieves = role.is_on("references", flags)
    brief = changed(brief, schema=schema, routing=_route(brief, options) if retrieves else None)
    if (wanted := options.get("timeframes")) is not None:
        brief = changed(brief, timeframes=timeframes.chosen(brief, wanted))
    prompt = fit(role.sections(brief, flags), brief.budget, share_below=priorities.INDICATORS)
    return changed(prompt, meta=_meta(brief, prompt))


def _route(brief: Brief, options: Options) -> Routing:
    store, files = options.get("store"), options.get("files")
    with retrieval_span("built-in" if store is None else "store"):
        conditions = [_conditions(brief, instrument) for instrument in brief.decided]
        small = (brief.budget.ceiling or _SMALL_BUDGET) <= _SMALL_BUDGET
        at = brief.briefing.decision_time
        return route(conditions, at=at, store=store, files=files, brief=small)


def _conditions(brief: Brief, instrument: Instrument) -> Conditions:
    pick = brief.briefing.screening
    recommended: tuple[str, ...] = ()
    if pick and symbol_key(pick.selected_symbol or "") == symbol_key(instrument.symbol):
        recommended = tuple(filter(None, (pick.template_id, pick.strategy_type)))
    side = side_of(instrument.quantity)
    snapshots = instrument.snapshots
    return Conditions(
        symbol=instrument.symbol,
        regime=instrument.regime.regime if instrument.regime else None,
        trend_state=instrument.trend_state,
        vol_state=instrument.vol_state,
        side="flat" if side == "unknown" else side,
        values=snapshots[0].values if snapshots else {},
        timeframes=tuple([snapshot.timeframe for snapshot in snapshots]),
        identifiers=frozenset[str]().union(*[snapshot.values for snapshot in snapshots]),
        recommended=recommended,
    )


def _meta(brief: Brief, prompt: Prompt) -> dict[str, Any]:
    routing, entry = brief.routing, prompt.section("references")
    kept = entry.kept if entry else ()
    at = brief.briefing.decision_time
    return {
        "role": "strategist",
        "mode": brief.mode,
        "symbol": brief.focus.symbol if brief.focus else None,
        "symbols": [instrument.symbol for instrument in brief.decided],
        "decision_time": at.isoformat() if at else None,
        "template_id": routing.template_id if routing else None,
        "references": [
            r.to_dict() for r in (routing.references if routing else ()) if r.id in kept
        ],
    }
