"""The state that the host gives its strategist."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, ClassVar

from tradebrief.adapters.host.source import HostMarket, HostSource, Keyed, newest, read_fill
from tradebrief.data.dating import is_later, known_at
from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.reading import (
    each,
    is_empty,
    leniently,
    mapping,
    number,
    optional,
    required,
    sequence,
    text,
)
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk import (
    Account,
    Adjustment,
    Envelope,
    Feedback,
    Fill,
    Memory,
    Position,
    Report,
    Screening,
)
from tradebrief.desk.advice import Note, notes_of
from tradebrief.desk.keyed import BySymbol, RowsBySymbol, named_rows
from tradebrief.desk.origins import HOST_STRATEGIST
from tradebrief.desk.source import SHARED_KEYS, Pick, distinct
from tradebrief.prompts.markers import Omission

_CONTEXT = "/global_context"
_ACTIVITY = f"{_CONTEXT}/recent_activity"
_ADVICE_KEYS = ("judge_feedback", "strategist_constraints", "judge_recommended_stance")
_ROOT_KEYS = SHARED_KEYS | {
    *("portfolio", "assets", "risk_params", "market_structure", "previous_triggers"),
    *("global_context", "envelope", "active_triggers_context"),
}
_PARTS = {
    "advice": _ADVICE_KEYS,
    "adjustments": ("risk_adjustments",),
    "screening": ("instrument_recommendation",),
    "guidance": ("strategy_guidance", "strategy_profile"),
    "report": ("latest_daily_report",),
    "memory": ("strategy_memory",),
}
"""The keys of the context that hold each of these parts of a desk."""
_CONTEXT_KEYS = {
    *("timestamp", "always_open", "risk_limits", "market_structure", "factor_exposures"),
    *("recent_activity", "preferred_symbol", *chain(*_PARTS.values())),
}
_REPORT_FIGURES = {
    "fees_pct": ("pnl_breakdown", "fees_pct"),
    "risk_budget_used_pct": ("risk_budget", "used_pct"),
    "max_trades_per_day": ("plan_limits", "max_trades_per_day"),
}
_LISTING_ASIDE = re.compile(r"(?<=\AACTIVE_TRIGGERS) \([^)\n]*\bdiff\b[^)\n]*\)")
_LEDGER = ("entry_prices", "position_meta")
_META = {
    "entry_trigger_id": "opened_by",
    "opened_at": "opened_at",
    "stop_price_abs": "stop",
    "target_price_abs": "target",
}
# These repeat the quantity's sign, the opening trigger or the entry price, or are bookkeeping.
_META_REPEATS = (
    *("entry_side", "entry_category", "category", "reason", "timeframe"),
    *("signal_id", "signal_entry_price"),
)
_ORDER_BOOKKEEPING = (
    *("id", "reason", "timeframe", "archetype", "risk_used", "load_scale", "latency_seconds"),
    "market_structure_entry",
)


class _Asset(HostMarket):
    KEYS: ClassVar = {
        **{name: name for name in ("symbol", "trend_state", "vol_state")},
        "snapshots": "indicators",
        "regime": "regime_assessment",
    }

    def __init__(self, raw: object, pointer: str, keyed: Keyed, always_open: object) -> None:
        super().__init__(raw, pointer, keyed)
        required(sequence, self.fields, "indicators", pointer)
        self._always_open = always_open

    @property
    def always_open(self) -> bool | None:  # type: ignore[override]
        if self._always_open is None or isinstance(self._always_open, bool):
            return self._always_open
        raise InputError(f"{_CONTEXT}/always_open", "should be true or false")


class StrategistState(HostSource):
    origins = HOST_STRATEGIST
    containers = ("/portfolio", _CONTEXT)
    typed = (
        *("/portfolio", "/assets", "/envelope", "/risk_params"),
        *(f"{_CONTEXT}/{key}" for key in ("risk_limits", "timestamp", *_ADVICE_KEYS[:2])),
    )

    def __init__(self, document: Mapping[str, Any]) -> None:
        super().__init__(document)
        self._context = mapping(document.get("global_context"), _CONTEXT)
        always_open = self._context.get("always_open")
        # The assets share this. It is filled last, since its parts are keyed by their symbols.
        self._keyed: dict[str, list[BySymbol]] = {}
        assets = enumerate(required(sequence, document, "assets", ""))
        self.readers = distinct(
            [_Asset(raw, f"/assets/{n}", self._keyed, always_open) for n, raw in assets]
        )
        if not self.readers:
            raise InputError("/assets", "is empty; give at least one asset")
        exposures = self._context.get("factor_exposures")
        self._keyed["factors"] = [BySymbol(exposures, self.origin("factors"), self.symbols)]
        self._keyed["structure"] = self._structures()

    def _as_given(self, part: str) -> Sequence[object]:
        if part == "triggers":
            return [self.document.get("previous_triggers")]
        if part == "fills":
            return [(fields_of(self._context.get("recent_activity")) or {}).get("orders")]
        listing = [self.listing] if part == "guidance" else []
        return [*map(self._context.get, _PARTS.get(part, ())), *listing]

    @lazy_property
    def time(self) -> datetime | None:
        """`portfolio.timestamp` lags a bar, so it is not the decision time."""
        return self._decision_time(self._context.get("timestamp"), f"{_CONTEXT}/timestamp")

    @classmethod
    def plain_time(cls, document: Mapping[str, Any]) -> datetime | None:
        context = fields_of(document.get("global_context")) or {}
        assets = [fields_of(asset) or {} for asset in entries_of(document.get("assets")) or ()]
        stated = optional(read_time, context, "timestamp", _CONTEXT)
        return stated or newest("as_of", *[asset.get("indicators") for asset in assets])

    @lazy_property
    def _portfolio(self) -> Mapping[str, Any]:
        return required(mapping, self.document, "portfolio", "")

    @lazy_property
    def account(self) -> Account:
        fields = self._portfolio
        required(number, fields, "equity", "/portfolio")
        required(mapping, fields, "positions", "/portfolio")
        required(number, fields, "cash", "/portfolio")
        read = {key: None for key in _LEDGER if fields_of(fields.get(key)) is not None}
        loose = ("currency", "margin_used", "margin_free", "day_start_equity")
        return leniently(Account.read, fields, "/portfolio", loose, positions=None, **read)

    @lazy_property
    def _ledger(self) -> list[BySymbol]:
        """The paper ledger's entry prices, and what else it knows of each position."""
        parts = {key: fields_of(self._portfolio.get(key)) for key in _LEDGER}
        return [BySymbol(part, f"/portfolio/{key}", self.symbols) for key, part in parts.items()]

    @lazy_property
    def positions(self) -> tuple[Position, ...] | None:
        raw = required(mapping, self._portfolio, "positions", "/portfolio")
        sized = self._quantities(raw, "/portfolio/positions")
        return tuple(map(self._with_ledger, sized)) if any(p.keys for p in self._ledger) else sized

    def _with_ledger(self, position: Position) -> Position:
        entry, meta = (part.get(position.symbol) for part in self._ledger)
        raw, place = meta or ({}, position.pointer)
        fields = dict(mapping(raw, place))
        given = {name: fields.pop(key, None) for key, name in _META.items()}
        # Live, the decision time is the last bar's, so a position may be a little younger. Its
        # size is the portfolio's in any case, but details from days ahead are not known.
        opened = optional(read_time, given, "opened_at", place)
        if opened and is_later(opened - timedelta(days=1), self.time):
            return position
        if is_later(opened, self.time):
            given["opened_at"] = None
        given |= dict.fromkeys(_META_REPEATS) | {"entry_price": entry and number(*entry)}
        read = Position.read(
            fields, place, symbol=position.symbol, quantity=position.quantity, **given
        )
        return read.model_copy(update={"known_at": None})

    @lazy_property
    def limits(self) -> Envelope:
        copies = {
            "/risk_params": self.document.get("risk_params"),
            f"{_CONTEXT}/risk_limits": self._context.get("risk_limits"),
        }
        return self.recall(Envelope.read, [{"/envelope": self.document.get("envelope")}, copies])

    @lazy_property
    def _activity(self) -> Mapping[str, Any]:
        return mapping(self._context.get("recent_activity"), _ACTIVITY)

    @lazy_property
    def fills(self) -> tuple[Fill, ...]:
        """The last bar's orders."""
        activity = self._activity
        at = optional(read_time, activity, "timestamp", _ACTIVITY)
        rows = named_rows(activity.get("orders"), self.origin("fills"), self.symbols)
        return tuple([_fill(order, place, name, at) for name, order, place in rows])

    @lazy_property
    def trigger_rows(self) -> RowsBySymbol:
        raw = self.document.get("previous_triggers")
        return RowsBySymbol(raw, self.origin("triggers"), self.symbols)

    @lazy_property
    def advice(self) -> tuple[Feedback, ...]:
        return self.recall(_advice, {key: self._context.get(key) for key in _ADVICE_KEYS})

    @lazy_property
    def adjustments(self) -> tuple[Adjustment, ...]:
        return self._adjustments(
            self._context.get("risk_adjustments"), f"{_CONTEXT}/risk_adjustments"
        )

    @lazy_property
    def screening(self) -> Screening | None:
        """The screener's pick, without its notes on the symbols that it passed over."""
        if (raw := self._context.get("instrument_recommendation")) is None:
            return None
        place = f"{_CONTEXT}/instrument_recommendation"
        return Screening.read(raw, place, disqualified_symbols=None, disqualification_reasons=None)

    @property
    def preferred(self) -> Pick | None:  # type: ignore[override]
        name = optional(text, self._context, "preferred_symbol", _CONTEXT)
        return Pick(name, f"{_CONTEXT}/preferred_symbol") if name else None

    @lazy_property
    def guidance_notes(self) -> list[Note]:
        texts = {key: self._context.get(key) for key in _PARTS["guidance"]}
        return notes_of(texts, (), _CONTEXT)

    @property
    def listing(self) -> Note | None:  # type: ignore[override]
        key = "active_triggers_context"
        listed = self.document.get(key) or None
        # Its heading asks for a diff, and what to reply with is for our instructions to say.
        value = _LISTING_ASIDE.sub("", listed) if isinstance(listed, str) else listed
        return next(iter(notes_of({key: value}, (), "")), None)

    @lazy_property
    def report(self) -> Report | None:
        place = f"{_CONTEXT}/latest_daily_report"
        if not (fields := mapping(self._context.get("latest_daily_report"), place)):
            return None
        figures = {
            name: (fields_of(fields.get(part)) or {}).get(key)
            for name, (part, key) in _REPORT_FIGURES.items()
        }
        return Report.read(fields, place, **figures)

    @lazy_property
    def memory(self) -> Memory | None:
        return optional(Memory.read, self._context, "strategy_memory", _CONTEXT)

    def _structures(self) -> list[BySymbol]:
        """The top-level copy is the freshest, but is empty unless a rule of the plan reads it."""
        holders = {"": self.document, _CONTEXT: self._context}
        activity = fields_of(self._context.get("recent_activity"))
        if activity and not is_later(known_at(activity), self.time):
            holders[_ACTIVITY] = activity
        return [
            BySymbol(copy, f"{place}/market_structure", self.symbols)
            for place, holder in holders.items()
            if not is_empty(copy := holder.get("market_structure"))
        ]

    @lazy_property
    def notes(self) -> list[Note]:
        known = set(_CONTEXT_KEYS)
        timeframes = {close.timeframe for market in self.readers for close in market.closes}
        # These two lists say nothing new while they only repeat what the assets show.
        for key, told in (("pairs", self.symbols.names), ("available_timeframes", timeframes)):
            listed = entries_of(self._context.get(key))
            if listed is not None and all(isinstance(n, str) and n in told for n in listed):
                known.add(key)
        return [*notes_of(self._context, known, _CONTEXT), *notes_of(self.document, _ROOT_KEYS, "")]

    @lazy_property
    def loaded_timeframes(self) -> tuple[str, ...]:
        return each(
            text, self._context.get("available_timeframes"), f"{_CONTEXT}/available_timeframes"
        )

    def unread(self, symbol: str | None) -> list[Omission]:
        found = []
        if pick := self.screening:
            raw = mapping(self._context["instrument_recommendation"], "")
            passed = entries_of(raw.get("disqualified_symbols")) or ()
            reasons = fields_of(raw.get("disqualification_reasons")) or ()
            found.append(
                Omission(max(len(passed), len(reasons)), "disqualified symbols", pick.pointer)
            )
        read = {"timestamp", "orders"}
        found.append(Omission(len(self._activity.keys() - read), "last-bar fields", _ACTIVITY))
        held = {position.symbol for position in self.positions or ()}
        found += [
            Omission(len(p.keys.keys() - held), "closed positions", p.pointer) for p in self._ledger
        ]
        keyed = [(copy, "structures") for copy in self._keyed["structure"][:1]]
        for part, kind in (*keyed, (self._keyed["factors"][0], "exposures")):
            if symbol is None:
                strays = part.keys.keys() - self.symbols.names
                found.append(Omission(len(strays), f"{kind} of no asset", part.pointer))
            else:
                found.append(Omission(part.others(symbol), f"peer {kind}", part.pointer))
        return found


def _advice(context: Mapping[str, Any]) -> tuple[Feedback, ...]:
    """The context's own advice is the current one, so it comes before the last verdict."""
    stance = optional(text, context, "judge_recommended_stance", _CONTEXT)
    return (
        *([Feedback(recommended_stance=stance, pointer=_CONTEXT)] if stance else ()),
        *Feedback.read_verdict(
            context["strategist_constraints"], f"{_CONTEXT}/strategist_constraints"
        ),
        *Feedback.read_verdict(context["judge_feedback"], f"{_CONTEXT}/judge_feedback"),
    )


def _fill(order: Mapping[str, Any], pointer: str, symbol: str, at: datetime | None) -> Fill:
    given = {
        "side": order.get("side") or "unknown",
        "trigger_id": order.get("reason") or order.get("trigger_id"),
        **({} if known_at(order) or order.get("timestamp") else {"timestamp": at}),
    }
    return read_fill(order, pointer, symbol=symbol, **dict.fromkeys(_ORDER_BOOKKEEPING), **given)
