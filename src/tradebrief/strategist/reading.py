"""From the host's state to the contract of each mode."""

from collections.abc import Sequence
from typing import Any

from tradebrief.data.reading import mapping, number, optional
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.account import Fill, oldest_first
from tradebrief.shaping.advice import Advice, Note, advice_sources, notes_of
from tradebrief.shaping.keyed import allocation_of, group_by_symbol
from tradebrief.shaping.market import is_later, later
from tradebrief.shaping.memo import derive
from tradebrief.shaping.sections.notes import common_pointer
from tradebrief.shaping.sections.portfolio import peer_rank
from tradebrief.shaping.state import CONTEXT, State
from tradebrief.strategist.contract import (
    FocusStrategistPromptInput,
    InstrumentStrategistPromptInput,
    MultiSymbolStrategistPromptInput,
)
from tradebrief.strategist.digests import memory_digest, report_digest

_ROOT_KEYS = {
    *("portfolio", "assets", "risk_params", "market_structure", "previous_triggers"),
    *("global_context", "envelope", "portfolio_mode", "allocations", "cohorts", "returns"),
    "active_triggers_context",
}
_CONTEXT_KEYS = {
    *("timestamp", "always_open", "risk_limits", "market_structure", "factor_exposures"),
    *("judge_feedback", "strategist_constraints", "judge_recommended_stance", "risk_adjustments"),
    *("strategy_guidance", "strategy_profile", "strategy_memory", "recent_activity"),
    *("latest_daily_report", "instrument_recommendation", "preferred_symbol"),
}
_ACTIVITY = f"{CONTEXT}/recent_activity"
_ADJUSTMENTS = f"{CONTEXT}/risk_adjustments"


def read_local(
    state: State, symbol: str, escalate: Sequence[str] = (), *, account: bool = False
) -> InstrumentStrategistPromptInput:
    """One symbol's contract. `account` is for a focus contract, which may see the account."""
    fields = _briefing(state, symbol, account=account)
    escalated = [name for name in escalate if name != symbol]
    peers = [asset for name, asset in state.assets.items() if name not in (symbol, *escalated)]
    others = sum([len(rows) for name, rows in state.raw_triggers.items() if name != symbol])
    fields["withheld"] += [
        Omission(sum([len(peer.bars) for peer in peers]), "peer snapshots", "/assets"),
        Omission(others, "peer triggers", "/previous_triggers"),
        Omission(state.structures.others(symbol), "peer structures", state.structures.pointer),
        Omission(state.exposures.others(symbol), "peer exposures", state.exposures.pointer),
        Omission(
            state.by_symbol(state.root, "allocations", "").others(symbol),
            "peer allocations",
            "/allocations",
        ),
    ]
    if not account:
        held, unknown = state.held.keys() - {symbol}, _unknown(state)
        fields["withheld"] += [
            Omission(len(state.advice.other), "account remarks", CONTEXT),
            Omission(1, "accounts", "/portfolio"),
            Omission(len(held), "peer positions", "/portfolio/positions"),
            Omission(len(unknown), "shared notes", common_pointer(n.pointer for n in unknown)),
        ]
    return InstrumentStrategistPromptInput(
        **fields,
        instrument=state.instrument(symbol),
        allocation=allocation_of(state.root, symbol, state.symbols),
        escalated=tuple(map(state.instrument, escalated)),
    )


def read_focus(
    state: State, symbol: str, escalate: Sequence[str] = ()
) -> FocusStrategistPromptInput:
    peers = sorted([state.peer(name) for name in state.assets if name != symbol], key=peer_rank)
    return FocusStrategistPromptInput(
        focus=read_local(state, symbol, escalate, account=True),
        peers=tuple(peers),
        account=state.account,
        other=tuple(_unknown(state)),
    )


def read_multi(state: State, first: str | None, *, tests: bool) -> MultiSymbolStrategistPromptInput:
    """Every symbol: `first` if given, then those held, then the rest by name."""
    peers = sorted(map(state.peer, state.assets), key=lambda p: (p.symbol != first, peer_rank(p)))
    fields = _briefing(state, None, account=True)
    strays = [rows for name, rows in state.raw_triggers.items() if name not in state.assets]
    fields["withheld"].append(
        Omission(sum(map(len, strays)), "triggers of no asset", "/previous_triggers")
    )
    for keyed, kind in ((state.structures, "structures"), (state.exposures, "exposures")):
        count = len(keyed.keys.keys() - state.assets.keys())
        fields["withheld"].append(Omission(count, f"{kind} of no asset", keyed.pointer))
    allocations = [
        Note(name=f"allocation of {name}", value=raw, pointer=pointer)
        for name, raw, pointer in state.by_symbol(state.root, "allocations", "").items()
    ]
    fields["sizing"] = [*allocations, *fields["sizing"]]
    return MultiSymbolStrategistPromptInput(
        **fields,
        instruments=tuple([state.instrument(peer.symbol, tests=tests) for peer in peers]),
        peers=tuple(peers),
        account=state.account,
        other=tuple(_unknown(state)),
    )


def _briefing(state: State, symbol: str | None, *, account: bool) -> dict[str, Any]:
    """The fields of a `Briefing`, for one symbol or, with None, for all."""
    withheld = [
        Omission(len(mapping(state.root.get(key), f"/{key}")), kind, f"/{key}")
        for key, kind in (("cohorts", "cohorts"), ("returns", "return series"))
    ]
    screening = state.screening
    if screening:
        pick = state.symbols.find(screening.selected_symbol or "", screening.pointer)
        raw = mapping(state.context["instrument_recommendation"], "")
        passed = entries_of(raw.get("disqualified_symbols")) or ()
        reasons = fields_of(raw.get("disqualification_reasons")) or ()
        if symbol is not None and pick != symbol:
            withheld.append(Omission(1, "peer recommendations", screening.pointer))
            screening = None
        else:
            count = max(len(passed), len(reasons))
            withheld.append(Omission(count, "disqualified symbols", screening.pointer))
    texts = {
        f"{CONTEXT}/strategy_guidance": state.context.get("strategy_guidance"),
        f"{CONTEXT}/strategy_profile": state.context.get("strategy_profile"),
    }
    if listing := state.root.get("active_triggers_context"):
        if account:
            texts["/active_triggers_context"] = listing
        else:
            withheld.append(Omission(1, "trigger listings", "/active_triggers_context"))
    return {
        "decision_time": state.decision_time,
        "envelope": state.envelope,
        "portfolio_mode": state.portfolio_mode,
        "advice": _advice(state, account=account),
        "sizing": _sizing(state, symbol, withheld),
        "screening": screening,
        "guidance": [
            Note(name=pointer.rpartition("/")[2], value=value, pointer=pointer)
            for pointer, value in texts.items()
            if value
        ],
        "fills": _fills(state, None if account else symbol, withheld),
        "report": report_digest(state, symbol, account=account),
        "memory": memory_digest(state, symbol, account=account),
        "withheld": withheld,
    }


def _advice(state: State, *, account: bool) -> Advice:
    """The judge's word. Multipliers go with the sizing notes, under their symbols."""
    advice = state.advice
    return derive(advice, ("share", account), lambda: _share(advice, account=account))


def _share(advice: Advice, *, account: bool) -> Advice:
    changes: dict[str, Any] = {} if account else {"other": ()}
    if advice.constraints and advice.constraints.symbol_risk_multipliers:
        bare = {"symbol_risk_multipliers": dict[str, float]()}
        changes["constraints"] = advice.constraints.model_copy(update=bare)
    return advice.model_copy(update=changes) if changes else advice


def _sizing(state: State, symbol: str | None, withheld: list[Omission]) -> list[Note]:
    """Each symbol's size adjustments from all three of their sources, each said once."""
    found: list[tuple[str, object, str]] = []
    if constraints := state.advice.constraints:
        keyed = state.by_symbol(vars(constraints), "symbol_risk_multipliers", constraints.pointer)
        found += [(name, {"enforced_risk_multiplier": v}, at) for name, v, at in keyed.items()]
    told = set()
    adjustments = group_by_symbol(
        state.context.get("risk_adjustments"), _ADJUSTMENTS, state.symbols
    )
    for name, rows in adjustments.items():
        for fields, pointer in rows:
            told.add((name, str(fields.get("instruction"))))
            found.append((name, {k: v for k, v in fields.items() if k != "symbol"}, pointer))
    for pointer, advice in advice_sources(state.context).items():
        for name, raw, place in state.by_symbol(advice, "sizing_adjustments", pointer).items():
            if (name, str(raw)) not in told:
                told.add((name, str(raw)))
                found.append((name, raw, place))
    own = [entry for entry in found if symbol in (None, entry[0])]
    rest = [place for name, _, place in found if symbol not in (None, name)]
    withheld.append(Omission(len(rest), "peer size adjustments", common_pointer(rest)))
    return [Note(name=name, value=value, pointer=place) for name, value, place in own]


def _fills(state: State, symbol: str | None, withheld: list[Omission]) -> list[Fill]:
    """The last bar's orders. The rest of that bar is older than the state's own copy."""
    activity = mapping(state.context.get("recent_activity"), _ACTIVITY)
    place = f"{_ACTIVITY}/orders"
    orders = group_by_symbol(activity.get("orders"), place, state.symbols)
    total = sum(map(len, orders.values()))
    at = optional(read_time, activity, "timestamp", _ACTIVITY)
    fills = [
        Fill.checked(
            {
                "timestamp": order.get("timestamp") or at,
                "symbol": name,
                "side": order.get("side") or "unknown",
                "qty": optional(
                    number, order, "quantity" if "quantity" in order else "qty", pointer
                ),
                "price": order.get("price"),
                "trigger_id": order.get("reason") or order.get("trigger_id"),
                "pnl": order.get("pnl"),
                "pointer": pointer,
                "other": {"status": order["status"]} if order.get("status") else {},
            },
            pointer,
        )
        for name, rows in orders.items()
        if symbol in (None, name)
        for order, pointer in rows
    ]
    known = [fill for fill in fills if not is_later(fill.timestamp, state.decision_time)]
    withheld += [
        later(len(fills) - len(known), "orders", place),
        Omission(total - len(fills), "peer orders", place),
        Omission(
            len(activity.keys() - {"timestamp"} - (set() if total else {"orders"})),
            "last-bar fields",
            _ACTIVITY,
        ),
    ]
    return oldest_first(known)


def _unknown(state: State) -> list[Note]:
    """Context that no section has a place for."""
    known = set(_CONTEXT_KEYS)
    implied = {
        "pairs": state.assets.keys(),
        "available_timeframes": {
            b.timeframe for asset in state.assets.values() for b in asset.bars
        },
    }
    for key, told in implied.items():
        listed = entries_of(state.context.get(key))
        if listed is not None and all(isinstance(name, str) and name in told for name in listed):
            known.add(key)
    return [*notes_of(state.context, known, CONTEXT), *notes_of(state.root, _ROOT_KEYS, "")]
