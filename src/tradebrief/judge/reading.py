"""From the host's judge input to a contract."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number, optional, required, sequence, text, unknown
from tradebrief.data.times import read_time
from tradebrief.data.values import fields_of
from tradebrief.desk.symbols import Symbols, symbol_key
from tradebrief.judge.contract import (
    AccountJudgePromptInput,
    Attempts,
    Contract,
    Day,
    InstrumentJudgePromptInput,
    Quality,
    Reading,
    SymbolReview,
    refuse_contract,
)
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.account import Envelope, Fill, Position, exposure_pct, oldest_first
from tradebrief.shaping.advice import Note, notes_of
from tradebrief.shaping.keyed import BySymbol, allocation_of, group_by_symbol
from tradebrief.shaping.market import Factors, Trigger, is_later, later, read_structure
from tradebrief.shaping.sections.notes import common_pointer

FILLS = "/summary/fills_since_last_judge"
ATTEMPTS = "/summary/trigger_attempts"
TRIGGERS = "/summary/active_triggers"
RISK_STATE = "/summary/risk_state"

_KEYED = ("indicator_context", "market_structure", "positions_end", "factor_exposures")
_LISTED = ("fills_since_last_judge", "active_triggers", "position_quality")
_BY_SYMBOL = ("risk_budget_usage_by_symbol", "risk_budget_blocks_by_symbol")
_SUMMARY_KEYS = {
    *Day.model_fields,
    *_KEYED,
    *_LISTED,
    *("trade_metrics", "trigger_attempts", "risk_state"),
}
_ROOT_KEYS = {
    *("summary", "trade_metrics", "strategy_context", "envelope", "portfolio_mode", "allocations")
}
_CONTEXT_KEYS = {"risk_params", "active_risk_limits", "pairs"}


def read(state: object, *, symbol: str | None = None, at: datetime | str | None = None) -> Contract:
    """The typed contract that `build` would read from `state`, to store, send or change."""
    refuse_contract(state, "judge")
    raw = _JudgeState(state, at)
    if symbol is None:
        return raw.account()
    return raw.instrument(raw.symbols.require(symbol))


class _JudgeState:
    def __init__(self, raw: object, at: datetime | str | None) -> None:
        self.root = mapping(raw, "")
        if "assets" in self.root and "summary" not in self.root:
            raise InputError("/summary", "is missing; this state is for a strategist or a monitor")
        self.summary = required(mapping, self.root, "summary", "")
        self.context = mapping(self.root.get("strategy_context"), "/strategy_context")
        self.risk = mapping(self.summary.get("risk_state"), RISK_STATE)
        self.day = Day.checked(
            {name: self.summary.get(name) for name in Day.model_fields}, "/summary"
        )
        self.names = self._names()
        self.symbols = Symbols(self.names)
        self.keyed = {
            k: BySymbol(self.summary.get(k), f"/summary/{k}", self.symbols) for k in _KEYED
        }
        for key in _BY_SYMBOL:
            self.keyed[key] = BySymbol(self.risk.get(key), f"{RISK_STATE}/{key}", self.symbols)
        self.listed = {
            key: group_by_symbol(self.summary.get(key), f"/summary/{key}", self.symbols)
            for key in _LISTED
        }
        self.now = self._newest() if at is None else read_time(at, "at")
        self.dropped: Counter[tuple[str, str]] = Counter()

    def _names(self) -> list[str]:
        """Every symbol that any part names, in the spelling of the first part to name it."""
        place = "/strategy_context/pairs"
        pairs = enumerate(sequence(self.context.get("pairs"), place))
        parts = [[text(name, f"{place}/{index}") for index, name in pairs]]
        parts += [list(map(str, mapping(self.summary.get(k), f"/summary/{k}"))) for k in _KEYED]
        parts += [
            list(map(str, mapping(self.risk.get(k), f"{RISK_STATE}/{k}"))) for k in _BY_SYMBOL
        ]
        for key in _LISTED:
            parts.append(
                list(group_by_symbol(self.summary.get(key), f"/summary/{key}", Symbols(())))
            )
        names = dict.fromkeys(parts[0])
        keys = set(map(symbol_key, names))
        for part in parts[1:]:
            for name in sorted(set(part) - names.keys()):
                if (key := symbol_key(name)) not in keys:
                    keys.add(key)
                    names[name] = None
        return list(names)

    def _newest(self) -> datetime | None:
        """The time of the newest fill or structure."""
        dated = [row for rows in self.listed["fills_since_last_judge"].values() for row in rows]
        dated += [(mapping(raw, at), at) for _, raw, at in self.keyed["market_structure"].items()]
        times = (optional(read_time, fields, "timestamp", pointer) for fields, pointer in dated)
        return max(filter(None, times), default=None)

    def account(self) -> AccountJudgePromptInput:
        fills = self._fills(self.names)
        last_fill = {fill.symbol: place for place, fill in enumerate(fills)}

        def rank(review: SymbolReview) -> tuple[object, ...]:
            if review.position:
                return 0, review.position.rank
            return 1, -last_fill.get(review.symbol, -1), review.symbol

        reviews = sorted(map(self._review, self.names), key=rank)
        place = "/summary/trade_metrics"
        if not (fields := mapping(self.summary.get("trade_metrics"), place)):
            place = "/trade_metrics"
            fields = mapping(self.root.get("trade_metrics"), place)
        metrics = unknown(fields, (), place)
        return AccountJudgePromptInput(
            **self._shared([review.symbol for review in reviews], fills, self._attempts, []),
            day=self.day,
            symbols=tuple(reviews),
            metrics=Note(name="trade_metrics", value=metrics, pointer=place) if metrics else None,
            risk_state=unknown(self.risk, _BY_SYMBOL, RISK_STATE),
            other=tuple(self._other()),
        )

    def instrument(self, symbol: str) -> InstrumentJudgePromptInput:
        review, fills = self._review(symbol), self._fills([symbol])
        attempts = self._own_attempts(symbol)
        other = self._other()
        peers = len(self.names) - 1
        withheld = [
            Omission(self._rows("fills_since_last_judge", but=symbol), "peer fills", FILLS),
            Omission(self._rows("active_triggers", but=symbol), "peer triggers", TRIGGERS),
            Omission(len(self._attempts) - len(attempts), "peer or shared attempts", ATTEMPTS),
            Omission(peers, "peers, and the account's totals", "/summary"),
            Omission(0 if peers else 1, "accounts", "/summary"),
            Omission(len(other), "shared notes", common_pointer(note.pointer for note in other)),
        ]
        return InstrumentJudgePromptInput(
            **self._shared([symbol], fills, attempts, withheld),
            instrument=review,
            allocation=allocation_of(self.root, symbol, self.symbols),
        )

    def _own_attempts(self, symbol: str) -> list[Attempts]:
        """The host books an exit under its trigger's id plus a suffix.

        An id that a peer's trigger or fill has too, such as a shared stop's, is no one symbol's.
        """
        peers = {
            str(fields.get(field))
            for key, field in (("active_triggers", "id"), ("fills_since_last_judge", "trigger_id"))
            for name, rows in self.listed[key].items()
            if name != symbol
            for fields, _ in rows
        }
        rows = self.listed["active_triggers"].get(symbol, [])
        own = {str(fields.get("id")) for fields, _ in rows} - peers
        return [
            row
            for row in self._attempts
            if row.id in own or (row.id not in peers and row.id.rpartition("_")[0] in own)
        ]

    def _rows(self, key: str, *, but: str) -> int:
        return sum(len(rows) for name, rows in self.listed[key].items() if name != but)

    def _shared(
        self, names: list[str], fills: list[Fill], attempts: list[Attempts], more: list[Omission]
    ) -> dict[str, Any]:
        sources = {
            "/envelope": self.root.get("envelope"),
            "/strategy_context/active_risk_limits": self.context.get("active_risk_limits"),
            "/strategy_context/risk_params": self.context.get("risk_params"),
        }
        triggers = [
            _trigger(fields, pointer, name)
            for name in names
            for fields, pointer in self.listed["active_triggers"].get(name, ())
        ]
        dropped = [Omission(count, *what) for what, count in sorted(self.dropped.items())]
        return {
            "decision_time": self.now,
            "envelope": Envelope.read(sources),
            "portfolio_mode": optional(text, self.root, "portfolio_mode", "") or "normal",
            "positions_given": self.summary.get("positions_end") is not None,
            "fills": fills,
            "attempts": attempts,
            "triggers": triggers,
            "withheld": [omission for omission in (*dropped, *more) if omission.count],
        }

    def _fills(self, names: list[str]) -> list[Fill]:
        """Oldest first, with the undated before the dated and ties in the state's order."""
        every = [
            Fill.read(fields, pointer, symbol=name, market_structure_entry=None)
            for name in names
            for fields, pointer in self.listed["fills_since_last_judge"].get(name, ())
        ]
        known = [fill for fill in every if not is_later(fill.timestamp, self.now)]
        self.dropped[later(0, "fills", "").kind, FILLS] += len(every) - len(known)
        return oldest_first(known)

    @lazy_property
    def _attempts(self) -> list[Attempts]:
        raw = unknown(mapping(self.summary.get("trigger_attempts"), ATTEMPTS), (), ATTEMPTS)
        every = [
            Attempts.read(stats, child(ATTEMPTS, name), id=name) for name, stats in raw.items()
        ]
        return sorted(every, key=lambda row: (-row.blocked, -row.attempted, row.id))

    def _review(self, symbol: str) -> SymbolReview:
        found = {key: keyed.get(symbol) for key, keyed in self.keyed.items()}
        parts: dict[str, Any] = {}
        if entry := found["indicator_context"]:
            parts["reading"] = Reading.read(*entry)
        if entry := found["market_structure"]:
            parts["structure"], future = read_structure(*entry, symbol, self.now, tests=False)
            for omission in future:
                self.dropped[omission.kind, "/summary/market_structure"] += omission.count
        if entry := found["factor_exposures"]:
            parts["factors"] = Factors.read(*entry, symbol=symbol)
        if (entry := found["positions_end"]) and (quantity := number(*entry)):
            price = parts["reading"].close if "reading" in parts else None
            share = exposure_pct(quantity, price, self.day.equity)
            parts["position"] = Position(symbol=symbol, quantity=quantity, exposure_pct=share)
        if rows := self.listed["position_quality"].get(symbol):
            # The host's exposure is not a share of equity, so ours takes its place.
            parts["quality"] = Quality.read(*rows[-1], symbol=None, symbol_exposure_pct=None)
            self.dropped["earlier ratings", "/summary/position_quality"] += len(rows) - 1
        for name, key in zip(
            ("risk_budget_used_pct", "risk_budget_blocks"), _BY_SYMBOL, strict=True
        ):
            if entry := found[key]:
                parts[name] = number(*entry)
        if parts and self.risk.get("risk_budget_usage_by_symbol") is not None:
            parts.setdefault("risk_budget_used_pct", 0)  # The host lists only those that used some.
        return SymbolReview(symbol=symbol, **parts)

    def _other(self) -> list[Note]:
        known = set(_SUMMARY_KEYS)
        issues = fields_of(self.summary.get("fill_timestamp_issues"))
        if issues is not None and not any(issues.values()):
            known.add("fill_timestamp_issues")
        allocations = BySymbol(self.root.get("allocations"), "/allocations", self.symbols).items()
        return [
            *notes_of(self.summary, known, "/summary"),
            *notes_of(self.context, _CONTEXT_KEYS, "/strategy_context"),
            *notes_of(self.root, _ROOT_KEYS, ""),
            *(Note(name=f"allocation of {s}", value=v, pointer=at) for s, v, at in allocations),
        ]


def _trigger(fields: Mapping[str, Any], pointer: str, symbol: str) -> Trigger:
    """The judge's input calls a trigger's grade `confidence`."""
    key = "confidence" if fields.get("confidence_grade") is None else "confidence_grade"
    try:
        return Trigger.read(
            fields, pointer, symbol=symbol, confidence=None, confidence_grade=fields.get(key)
        )
    except InputError as error:
        if error.path != f"{pointer}/confidence_grade":
            raise
        raise InputError(f"{pointer}/{key}", error.problem) from None
