"""The state that the host gives its judge."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

from tradebrief.adapters.host.source import HostMarket, HostSource, Keyed, newest, read_fill
from tradebrief.data.dating import known_from
from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.reading import each, mapping, number, optional, required, text, unknown
from tradebrief.data.sieve import Sieve
from tradebrief.data.values import fields_of
from tradebrief.desk import Account, Envelope, Fill, Position, Review, Trigger
from tradebrief.desk.advice import Note, notes_of
from tradebrief.desk.history import Rating, read_attempts
from tradebrief.desk.keyed import BySymbol, Rows, RowsBySymbol, named_rows
from tradebrief.desk.market import MarketReader
from tradebrief.desk.origins import HOST_JUDGE
from tradebrief.desk.source import SHARED_KEYS
from tradebrief.desk.symbols import Symbols, symbol_key
from tradebrief.prompts.values import summarize

_RISK = HOST_JUDGE["risk_state"]
_MARKET_PARTS = {
    "summary": "indicator_context",
    "structure": "market_structure",
    "factors": "factor_exposures",
}
_KEYED = ("indicator_context", "market_structure", "positions_end", "factor_exposures")
_LISTED = ("fills_since_last_judge", "active_triggers", "position_quality")
_BY_SYMBOL = ("risk_budget_usage_by_symbol", "risk_budget_blocks_by_symbol")
_DAY = ("return_pct", "trade_count", "winning_trades", "losing_trades")
_SUMMARY_KEYS = {
    *(*_DAY, *_KEYED, *_LISTED, "equity", "anchor_equity"),
    *("trade_metrics", "trigger_attempts", "risk_state"),
}
_ROOT_KEYS = SHARED_KEYS - {"cohorts", "returns"} | {
    "summary",
    "trade_metrics",
    "strategy_context",
    "envelope",
}
_LIMIT_KEYS = ("active_risk_limits", "risk_params")
_LONGEST_METRICS = 100_000


class _Symbol(HostMarket):
    """A judge's state has no list of markets, so one is gathered from the parts keyed by symbol."""

    KEYS: ClassVar = {"symbol": "symbol"}


class JudgeState(HostSource):
    containers = ("/summary", "/strategy_context")
    # The first is the price's change whatever the side, and the others are no share of equity.
    misnamed: ClassVar = {
        HOST_JUDGE["ratings"]: {
            "unrealized_pnl_pct": "price_change_pct",
            "symbol_exposure_pct": "host_exposure_figure",
            "position_risk_pct": "host_risk_figure",
        }
    }
    origins = HOST_JUDGE
    portfolio_keys = ()

    def __init__(self, document: Mapping[str, Any]) -> None:
        super().__init__(document)
        self._summary = required(mapping, document, "summary", "")
        self._context = mapping(document.get("strategy_context"), "/strategy_context")
        self._risk = mapping(self._summary.get("risk_state"), _RISK)

    @property
    def typed(self) -> list[str]:  # type: ignore[override]
        limits = ["/envelope", *(f"/strategy_context/{key}" for key in _LIMIT_KEYS)]
        # The copies are compared as they print, since NaN is unequal to itself.
        copies = (holder.get("trade_metrics") for holder in (self.document, self._summary))
        printed = {summarize(Sieve(self.time).value(c, ""), "", _LONGEST_METRICS) for c in copies}
        twice = len(printed) == 1
        return [self.origin("positions"), *limits, *([self.origin("metrics")] if twice else [])]

    @lazy_property
    def symbols(self) -> Symbols:
        """Every symbol that any part names, in the spelling of the first part to name it."""
        names = dict.fromkeys(each(text, self._context.get("pairs"), "/strategy_context/pairs"))
        parts = [mapping(self._summary.get(key), f"/summary/{key}") for key in _KEYED]
        parts += [mapping(self._risk.get(key), f"{_RISK}/{key}") for key in _BY_SYMBOL]
        parts += [RowsBySymbol(self._summary.get(k), f"/summary/{k}", Symbols(())) for k in _LISTED]
        keys = set(map(symbol_key, names))
        for part in parts:
            for name in sorted(set(map(str, part)) - names.keys()):
                if (key := symbol_key(name)) not in keys:
                    keys.add(key)
                    names[name] = None
        return Symbols(names)

    @lazy_property
    def readers(self) -> Sequence[MarketReader]:
        return [_Symbol({"symbol": name}, "/summary", self._keyed) for name in self.symbols]

    @lazy_property
    def _keyed(self) -> Keyed:
        return {
            name: [BySymbol(self._summary.get(key), f"/summary/{key}", self.symbols)]
            for name, key in _MARKET_PARTS.items()
        }

    @lazy_property
    def time(self) -> datetime | None:
        """That of the newest fill or structure."""
        structures = self._keyed["structure"][0].items()
        times = [
            optional(known_from, mapping(raw, at), "timestamp", at) for _, raw, at in structures
        ]
        return max(filter(None, [*times, *(fill.known for fill in self.fills)]), default=None)

    @classmethod
    def plain_time(cls, document: Mapping[str, Any]) -> datetime | None:
        summary = fields_of(document.get("summary")) or {}
        return newest(
            "timestamp", *map(summary.get, ("fills_since_last_judge", "market_structure"))
        )

    @lazy_property
    def account(self) -> Account:
        return Account(
            equity=optional(number, self._summary, "equity", "/summary"), pointer="/summary"
        )

    @lazy_property
    def positions(self) -> tuple[Position, ...] | None:
        raw = self._summary.get("positions_end")
        return None if raw is None else self._quantities(raw, self.origin("positions"))

    def _rows(self, key: str) -> list[tuple[str, Any, str]]:
        return named_rows(self._summary.get(key), f"/summary/{key}", self.symbols)

    @lazy_property
    def fills(self) -> tuple[Fill, ...]:
        rows = self._rows("fills_since_last_judge")
        return tuple(
            [read_fill(f, at, symbol=name, market_structure_entry=None) for name, f, at in rows]
        )

    @lazy_property
    def trigger_rows(self) -> RowsBySymbol:
        raw = self._summary.get("active_triggers")
        return RowsBySymbol(raw, self.origin("triggers"), self.symbols)

    def triggers_of(self, symbol: str) -> tuple[Trigger, ...]:
        return self.recall(_triggers, self.trigger_rows.get(symbol, ()), symbol)

    @lazy_property
    def limits(self) -> Envelope:
        tiers = [{f"/strategy_context/{key}": self._context.get(key)} for key in _LIMIT_KEYS]
        return self.recall(Envelope.read, [{"/envelope": self.document.get("envelope")}, *tiers])

    def origin(self, part: str) -> str:
        if part == "metrics" and not self._summary.get("trade_metrics"):
            return "/trade_metrics"
        return super().origin(part)

    @lazy_property
    def review(self) -> Review | None:
        summary = self._summary
        metrics = summary.get("trade_metrics") or self.document.get("trade_metrics")
        used, blocks = (
            {
                s: number(raw, at)
                for s, raw, at in BySymbol(self._risk.get(k), f"{_RISK}/{k}", self.symbols).items()
            }
            for k in _BY_SYMBOL
        )
        fields = {
            **{name: summary.get(name) for name in _DAY},
            "start_equity": optional(number, summary, "anchor_equity", "/summary"),
            "all_fills": False,
            "attempts": read_attempts(summary.get("trigger_attempts"), self.origin("attempts")),
            "metrics": unknown(
                mapping(metrics, self.origin("metrics")), (), self.origin("metrics")
            ),
            "risk_state": unknown(self._risk, _BY_SYMBOL, _RISK),
            # The host's exposure is not a share of equity, so ours takes its place.
            "ratings": [
                Rating.read(fields, at, symbol=name, symbol_exposure_pct=None)
                for name, fields, at in self._rows("position_quality")
            ],
            "risk_budget_used_pct": None if self._risk.get(_BY_SYMBOL[0]) is None else used,
            "risk_budget_blocks": blocks,
            "pointer": "/summary",
        }
        return Review.checked(fields, "/summary")

    @lazy_property
    def notes(self) -> list[Note]:
        known = set(_SUMMARY_KEYS)
        issues = fields_of(self._summary.get("fill_timestamp_issues"))
        if issues is not None and not any(issues.values()):
            known.add("fill_timestamp_issues")
        return [
            *notes_of(self._summary, known, "/summary"),
            *notes_of(self._context, ("pairs", *_LIMIT_KEYS), "/strategy_context"),
            *notes_of(self.document, _ROOT_KEYS, ""),
        ]


def _triggers(rows: Rows, symbol: str) -> tuple[Trigger, ...]:
    return tuple([_trigger(fields, place, symbol) for fields, place in rows])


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
