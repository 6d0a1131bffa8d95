"""What a run's tokens cost, by the price list that ships with genai-prices. No network is used."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.telemetry.records import Record

_PRICED = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
# Pricing one request takes longer than reading its record. Prices are linear between tiers, so
# requests are pooled by size, in bands this wide, and each pool is priced once at its mean.
_BAND = 1_000


class Costs:
    """Adds up records under `model`, or else under the model that each names."""

    def __init__(self, model: str | None = None) -> None:
        if model is not None and price(model, input_tokens=1) is None:
            remedy = "name one such as gpt-5 or anthropic:claude-sonnet-4-5"
            raise InputError("model", f"no price is known for {model[:80]!r}; {remedy}")
        self._model = model
        self._pools: dict[tuple[str, str, int], list[int]] = defaultdict(lambda: [0] * 5)

    def add(self, record: Record) -> None:
        model = self._model or record.model
        if model is None or record.tokens is None:
            return
        total = record.tokens.total
        self._pool("sent", model, total)
        self._pool("cached", model, total, min(record.prefix_tokens, total))
        if record.raw_tokens is not None:
            self._pool("raw", model, record.raw_tokens)
        if (usage := record.usage) is not None:
            counts = [getattr(usage, name) for name in _PRICED]
            # A server that leaves cached tokens out of its input count would fail the pricing.
            counts[0] = max(counts[0], usage.cache_read_tokens + usage.cache_write_tokens)
            self._pool("billed", record.model or model, *counts)

    def _pool(self, kind: str, model: str, *counts: int) -> None:
        pool = self._pools[kind, model, (counts[0] - 1) // _BAND]
        for place, count in enumerate((1, *counts)):
            pool[place] += count

    def to_dict(self) -> dict[str, Any] | None:
        """US dollars for each way of sending the run, or None when no model is named."""
        ways: dict[str, dict[str, float]] = {}
        priced, unpriced = set(), set()
        for (kind, model, _), (requests, *sums) in sorted(self._pools.items()):
            # Rounded so that the parts cannot add up to more than the input that holds them.
            means = [Decimal(total * 10**9 // requests) / 10**9 for total in sums]
            each = price(model, **dict(zip(_PRICED, means, strict=True)))
            if each is None:
                unpriced.add(model)
                continue
            priced.add(model)
            way = ways.setdefault(kind, {"prompts": 0, "usd": 0.0})
            way["prompts"] += requests
            way["usd"] = round(way["usd"] + each * requests, 9)
        if not self._pools:
            return None
        named = {kind: ways.get(kind) for kind in ("raw", "sent", "cached", "billed")}
        return {"models": sorted(priced), "unpriced": sorted(unpriced), **named}


def price(model: str, **counts: int | Decimal) -> float | None:
    """US dollars for one request. `model` may start with its provider and a colon or a slash."""
    from genai_prices import Usage, calc_price

    provider, _, name = model.replace("/", ":", 1).partition(":")
    for reference, provider_id in ((model, None), (name, provider)):
        try:
            return float(
                calc_price(Usage(**counts), reference, provider_id=provider_id).total_price
            )
        except LookupError:
            continue
    return None
