"""What a run cost, and what its prompts would cost on one model."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.telemetry.costs import least_cached_prefix, price
from tradebrief.telemetry.records import Record
from tradebrief.telemetry.replies import Usage

# Pricing one request takes longer than reading its record. Prices are linear between tiers, so
# requests are pooled by size, in bands this wide, and each pool is priced once at its mean.
_BAND = 1_000


@dataclass(slots=True)
class _Pool:
    requests: int = 0
    usage: Usage = field(default_factory=Usage)


class _Requests:
    """Requests that can be priced later, when the model is known."""

    def __init__(self) -> None:
        self._pools: dict[int, _Pool] = defaultdict(_Pool)

    def add(self, usage: Usage) -> None:
        pool = self._pools[(usage.input_tokens - 1) // _BAND]
        pool.requests += 1
        pool.usage += usage

    def prices(self, model: str, *, cached: bool = True) -> list[tuple[int, float]]:
        """The requests and the dollars of each pool. There are none if the model has no price."""
        found = []
        for pool in self._pools.values():
            usage = pool.usage if cached else replace(pool.usage, cache_read_tokens=0)
            if (usd := price(model, usage, requests=pool.requests)) is not None:
                found.append((pool.requests, usd))
        return found


class Spending:
    """Prices every prompt on one model: `model`, or else the commonest in the run with a price."""

    def __init__(self, model: str | None = None) -> None:
        if model is not None and not _has_price(model):
            remedy = "name one such as gpt-6.1-terra or anthropic:claude-sonnet-5"
            raise InputError("model", f"no price is known for {model[:80]!r}; {remedy}")
        self._model = model
        self._named: Counter[str] = Counter()
        self._raw = _Requests()
        self._by_prefix: dict[int, _Requests] = defaultdict(_Requests)
        self._used: dict[str, _Requests] = defaultdict(_Requests)
        self._paid: dict[str, tuple[int, float]] = {}

    def add(self, record: Record) -> None:
        if record.tokens is None:
            return
        prefix = min(record.prefix_tokens, record.tokens.total)
        self._by_prefix[prefix].add(Usage(record.tokens.total, cache_read_tokens=prefix))
        if record.raw_tokens is not None:
            self._raw.add(Usage(record.raw_tokens))
        if (model := record.model or self._model) is None:
            return
        self._named[model] += 1
        if record.cost is not None:
            prompts, usd = self._paid.get(model, (0, 0.0))
            self._paid[model] = prompts + 1, usd + record.cost
        elif record.usage is not None:
            self._used[model].add(record.usage)

    def to_dict(self) -> dict[str, Any] | None:
        """US dollars for each way of sending the run, or None when no model is named."""
        if not self._named:
            return None
        names = sorted(self._named, key=lambda name: (-self._named[name], name))
        billed = {name: total for name in names if (total := self._billed(name))}
        unpriced = sorted(name for name in names if not (name in billed or _has_price(name)))
        model = self._model or next(filter(_has_price, names), None)
        ways = self._ways(model) if model else dict.fromkeys(("raw", "sent", "cached"))
        return {
            "models": [model] if model else [],
            "unpriced": unpriced,
            **ways,
            "billed": billed.get(model or ""),
            "billed_by_model": billed,
        }

    def _ways(self, model: str) -> dict[str, Any]:
        least = least_cached_prefix(model) or 0
        sent, cached = [], []
        for prefix, requests in self._by_prefix.items():
            sent += requests.prices(model, cached=False)
            cached += requests.prices(model, cached=prefix >= least)
        ways = {"raw": self._raw.prices(model), "sent": sent, "cached": cached}
        return {way: _total(prices) for way, prices in ways.items()}

    def _billed(self, model: str) -> dict[str, float] | None:
        return _total([self._paid.get(model, (0, 0.0)), *self._used[model].prices(model)])


def _has_price(model: str) -> bool:
    return price(model, Usage(input_tokens=1)) is not None


def _total(prices: Iterable[tuple[int, float]]) -> dict[str, float] | None:
    prompts, usd = map(sum, zip((0, 0.0), *prices, strict=True))
    return {"prompts": prompts, "usd": round(usd, 9)} if prompts else None
