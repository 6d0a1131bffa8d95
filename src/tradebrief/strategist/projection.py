"""From a desk to the contract of each mode."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tradebrief.data.memo import derive
from tradebrief.data.pointers import common_pointer
from tradebrief.data.sieve import Sieve
from tradebrief.desk.account import Fill
from tradebrief.desk.advice import ALLOCATION, Advice, Note
from tradebrief.desk.fills import time_order
from tradebrief.desk.headroom import LimitUse, trades_use
from tradebrief.desk.holdings import Book
from tradebrief.desk.instrument import Instrument
from tradebrief.desk.mandate import Mandate
from tradebrief.desk.view import View
from tradebrief.prompts.markers import Omission
from tradebrief.strategist.contract import (
    MOST_FILLS,
    PEER_SIZES,
    FocusStrategistPromptInput,
    InstrumentStrategistPromptInput,
    MultiSymbolStrategistPromptInput,
)
from tradebrief.strategist.digests import memory_digest, report_digest

_SizeAdvice = tuple[str, object, str]


def local_contract(
    view: View, symbol: str, escalate: Sequence[str] = ()
) -> InstrumentStrategistPromptInput:
    """One symbol's contract, which sees nothing of the account."""
    return _one_symbol(view, symbol, escalate, Sieve(view.now), account=False)


def _one_symbol(
    view: View, symbol: str, escalate: Sequence[str], sieve: Sieve, *, account: bool
) -> InstrumentStrategistPromptInput:
    origin = view.source.origin
    shown = [view.instrument(name) for name in dict.fromkeys((symbol, *escalate))]
    withheld: list[Omission] = []
    fields = _briefing(view, symbol, withheld, sieve, account=account)
    snapshots = view.snapshot_count - sum(
        [view.markets[one.symbol].snapshot_count for one in shown]
    )
    triggers = view.source.trigger_rows.others(symbol)
    withheld += [
        Omission(snapshots, "peer snapshots", origin("markets")),
        Omission(triggers, "peer triggers", origin("triggers")),
        Omission(view.allocations.others(symbol), "peer allocations", "/allocations"),
    ]
    if not account:
        notes = view.source.notes
        sieve.look_at(notes)
        orders = sum([len(own) for name, own in view.orders.items() if name != symbol])
        withheld += [
            Omission(len(view.advice.other), "account remarks", origin("advice")),
            Omission(1 + len(view.source.account.other), "account fields", origin("account")),
            Omission(
                len(view.holdings) - len(view.held.get(symbol, ())),
                "peer positions",
                origin("positions"),
            ),
            Omission(orders, "peer orders", origin("orders")),
            Omission(len(notes), "shared notes", common_pointer(note.pointer for note in notes)),
        ]
    return InstrumentStrategistPromptInput.of(
        view,
        withheld,
        sieve,
        **fields,
        instrument=shown[0],
        allocation=view.allocation(symbol),
        escalated=tuple(shown[1:]),
        warnings=_warnings(view, shown),
    )


def focus_contract(
    view: View, symbol: str, escalate: Sequence[str] = ()
) -> FocusStrategistPromptInput:
    sieve, place = Sieve(view.now), view.peer_places[symbol]
    shared = _shared(view, sieve, but=symbol)
    return FocusStrategistPromptInput(
        focus=_one_symbol(view, symbol, escalate, sieve, account=True),
        peers=view.peers[:place] + view.peers[place + 1 :],
        **shared,
    )


def multi_contract(
    view: View, first: str | None, *, tests: bool
) -> MultiSymbolStrategistPromptInput:
    """Every symbol: `first` if given, then those held, then the rest by name."""
    sieve, withheld = Sieve(view.now), list[Omission]()
    peers = sorted(view.peers, key=lambda peer: peer.symbol != first)
    instruments = [view.instrument(peer.symbol, tests=tests) for peer in peers]
    fields = _briefing(view, None, withheld, sieve, account=True)
    rows = view.source.trigger_rows
    strays = [rows[name] for name in rows if name not in view.markets]
    withheld.append(
        Omission(sum(map(len, strays)), "triggers of no asset", view.source.origin("triggers"))
    )
    allocations = [
        Note(name=f"{ALLOCATION}{name}", value=raw, pointer=pointer)
        for name, raw, pointer in view.allocations.items()
    ]
    fields["sizing"] = [*allocations, *fields["sizing"]]
    return MultiSymbolStrategistPromptInput.of(
        view,
        withheld,
        sieve,
        **fields,
        **_shared(view, sieve, but=None),
        instruments=instruments,
        peers=peers,
        warnings=_warnings(view, instruments),
    )


def _shared(view: View, sieve: Sieve, but: str | None) -> dict[str, Any]:
    """The account's side of a contract. Orders on a symbol that is shown in full go with it."""
    account, notes, found = view.memo.once("account", partial(_sieved_account, view))
    sieve.adopt(found)
    shown = view.markets.keys() if but is None else (but,)
    resting = (order for name, own in view.orders.items() if name not in shown for order in own)
    orders = sieve.parts(tuple(resting))
    return {"account": account, "other": notes, "orders": orders or None}


def _sieved_account(view: View) -> tuple[Book, tuple[Note, ...], Sieve]:
    sieve = Sieve(view.now)
    return sieve.model(view.book), sieve.parts(tuple(view.source.notes)), sieve


def _warnings(view: View, shown: Sequence[Instrument]) -> list[str]:
    derived = (view.markets[one.symbol].derived for one in shown)
    return [warning for bars in derived if bars for warning in bars.warnings]


def _briefing(
    view: View, symbol: str | None, withheld: list[Omission], sieve: Sieve, *, account: bool
) -> dict[str, Any]:
    """The fields of a `Briefing`, for one symbol or, with None, for all."""
    source = view.source
    withheld += [
        Omission(len(source.cohorts), "cohorts", "/cohorts"),
        Omission(len(source.returns), "return series", "/returns"),
        Omission(int(source.review is not None), "reviews", source.origin("review")),
        *source.unread(symbol),
    ]
    screening = view.screening
    picked = screening and view.symbols.find(screening.selected_symbol or "", screening.pointer)
    if screening and symbol not in (None, picked):
        withheld.append(Omission(1, "peer recommendations", screening.pointer))
        screening = None
    guidance = [note for note in source.guidance_notes if note.value != ""]
    if source.listing and account:
        guidance.append(source.listing)
    elif source.listing:
        withheld.append(Omission(1, "trigger listings", source.listing.pointer))
    fills = _fills(view, symbol, account=account)
    withheld.append(Omission(len(view.fills) - len(fills), "peer fills", source.origin("fills")))
    advice = view.advice
    return {
        "engine": None if source.engine == "host" else source.engine,
        "positions_given": False if source.positions is None else None,
        "limit_use": (_limit_use(view, symbol) or None) if account else None,
        "advice": derive(advice, ("share", account), lambda: _share(advice, account=account)),
        "sizing": _sizing(view, symbol, withheld),
        "screening": screening,
        "guidance": guidance,
        "fills": fills,
        "report": report_digest(view, symbol, sieve, account=account),
        "memory": memory_digest(view, symbol, sieve, account=account),
    }


def _fills(view: View, symbol: str | None, *, account: bool) -> list[Fill]:
    """Those of `symbol`, after as many of its peers' newest as a prompt can show."""
    if symbol is None:
        return view.fills
    own = view.fills_of.get(symbol, [])
    newest = view.fills[-MOST_FILLS - len(own) :] if account else []
    if len(newest) == len(view.fills):
        return newest
    fills = [*(fill for fill in newest if fill.symbol != symbol), *own]
    return sorted(fills, key=lambda fill: time_order(fill.timestamp))


def _limit_use(view: View, symbol: str | None) -> list[LimitUse]:
    """Today's trades, the cohorts of `symbol`, and any other cohort that is over its cap."""
    found = []
    if view.trades_today is not None:
        judge = view.advice.constraints
        cap = judge.max_trades_per_day if judge else None
        judged = Mandate(max_trades_per_day=None if cap is None else max(cap, 0))
        found.append(trades_use(view.trades_today, view.source.limits, judged & view.mandate))
    for name, use in view.cohort_use.items() if view.source.cohorts else ():
        if symbol is None or use.is_breached or symbol in view.cohorts[name]:
            found.append(use.model_copy(update={"members": view.cohorts[name]}))
    return [use for use in found if use]


def _share(advice: Advice, *, account: bool) -> Advice:
    """The judge's word. Multipliers go with the sizing notes, under their symbols."""
    changes: dict[str, Any] = {} if account else {"other": ()}
    if advice.constraints and advice.constraints.symbol_risk_multipliers:
        bare = {"symbol_risk_multipliers": dict[str, float]()}
        changes["constraints"] = advice.constraints.model_copy(update=bare)
    return advice.model_copy(update=changes) if changes else advice


def _sizing(view: View, symbol: str | None, withheld: list[Omission]) -> list[Note]:
    every = view.size_advice
    if symbol is not None and every:
        by_symbol, pointer = view.memo.once("size advice", partial(_by_symbol, every))
        own = by_symbol.get(symbol, [])
        withheld.append(Omission(len(every) - len(own), PEER_SIZES, pointer))
        every = own
    return [Note(name=name, value=value, pointer=place) for name, value, place in every]


def _by_symbol(every: list[_SizeAdvice]) -> tuple[dict[str, list[_SizeAdvice]], str]:
    """Each symbol's advice, and the pointer to what holds it all."""
    groups: dict[str, list[_SizeAdvice]] = {}
    for entry in every:
        groups.setdefault(entry[0], []).append(entry)
    return groups, common_pointer(place for _, _, place in every)
