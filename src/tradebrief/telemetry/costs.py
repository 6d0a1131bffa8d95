"""What tokens cost, by the price list that ships with genai-prices. No network is used."""

from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tradebrief.telemetry.replies import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_PRICED = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_LEAST_CACHED_BY_OPENAI = 1_024
_LEAST_CACHED_BY_CLAUDE = {
    f"claude-{name}": tokens
    for tokens, names in {
        512: "opus-5 fable-5-1",
        1_024: "opus-4-8 sonnet-5 sonnet-4-6 sonnet-4-5",
        2_048: "opus-4-7",
        4_096: "opus-4-6 opus-4-5 haiku-4-5",
    }.items()
    for name in names.split()
}


def price(model: str, usage: Usage, server: str | None = None, requests: int = 1) -> float | None:
    """US dollars at list prices for `usage`, spread evenly over `requests`. None if not known.

    `model` may start with its provider and a colon or a slash. `server` is the URL that served it.
    """
    import genai_prices

    if (listed := _listing(model, server)) is None:
        return None
    counts = [getattr(usage, name) for name in _PRICED]
    # Some servers leave cached tokens out of their input count.
    counts[0] = max(counts[0], usage.cache_read_tokens + usage.cache_write_tokens)
    # Rounded down, so that the cached parts cannot add up to more than the input.
    means: list[Any] = [Decimal(count * 10**9 // requests) / 10**9 for count in counts]
    each = listed.model.calc_price(
        genai_prices.Usage(**dict(zip(_PRICED, means, strict=True))), listed.provider
    )
    return float(each.total_price * requests) or None


def least_cached_prefix(model: str) -> int | None:
    """The fewest tokens, by the model's own count, that its provider caches. None if not known."""
    if (listed := _listing(model, None)) is None or not _is_closed(listed):
        return None
    if listed.provider.id == "openai":
        return _LEAST_CACHED_BY_OPENAI
    return _LEAST_CACHED_BY_CLAUDE.get(listed.model.id)


@lru_cache(maxsize=256)
def _listing(model: str, server: str | None) -> "PriceCalculation | None":
    """The model's entry in the price list."""
    from genai_prices import Usage, calc_price

    if server is not None:
        with suppress(LookupError):
            return calc_price(Usage(), model, provider_api_url=server)
    provider, _, name = model.replace("/", ":", 1).partition(":")
    for reference, provider_id in ((model, None), (name, provider)):
        with suppress(LookupError):
            listed = calc_price(Usage(), reference, provider_id=provider_id)
            # An unknown server may host open weights for free, so their price is unknown. It can
            # only relay a closed model, so that one's list price holds.
            return listed if server is None or _is_closed(listed) else None
    return None


def _is_closed(listed: "PriceCalculation") -> bool:
    return listed.provider.id in ("openai", "anthropic") and "gpt-oss" not in listed.model.id
