"""The account, and a line for each symbol."""

from functools import lru_cache

from tradebrief.desk.account import Account, Allocation
from tradebrief.desk.instrument import Peer
from tradebrief.prompts.numbers import EXACT_DIGITS, LEVEL_DIGITS, format_down
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import pairs, scalar, summarize
from tradebrief.shaping.sections.notes import extras

LAST_TO_GO = 100
"""The priority of positions, limits and the judge's orders."""
OVERFLOW = 65
"""The priority of the far end of such a list, which must not crowd out the symbol being decided."""

MONEY_DIGITS = 6
STATISTICS = (
    "realized_pnl_7d",
    "realized_pnl_30d",
    "sharpe_30d",
    "max_drawdown_90d",
    "win_rate_30d",
    "profit_factor_30d",
)


def money_line(account: Account) -> str:
    """What can be spent rounds toward zero."""
    spendable = {"cash": account.cash, "margin_free": account.margin_free}
    rest = ("margin_used", "day_start_equity", "currency")
    parts = [
        f"equity={scalar(account.equity, MONEY_DIGITS)}",
        *(f"{n}={format_down(v, MONEY_DIGITS)}" for n, v in spendable.items() if v is not None),
        pairs({name: getattr(account, name) for name in rest}, MONEY_DIGITS),
    ]
    return " ".join(parts).rstrip()


def account_section(account: Account, *, priority: int = 45) -> Section:
    """Equity and cash, which go late, and the account's statistics at `priority`."""
    statistics = pairs({name: getattr(account, name) for name in STATISTICS}) + extras(account)
    items = [
        Item(money_line(account), priority=LAST_TO_GO - 5),
        *map(Item, filter(None, [statistics.strip()])),
    ]
    return Section(
        "account",
        items,
        title="Account",
        priority=priority,
        kind="account lines",
        pointer=account.pointer,
        dedupe=False,
    )


PEER_COLUMNS = "symbol,close,trend_state,vol_state,regime,exposure_pct"


@lru_cache(maxsize=256)
def peer_line(peer: Peer, close: str | None = None) -> str:
    labels = _labels(peer.trend_state, peer.vol_state, peer.regime)
    price = close or scalar(peer.close, LEVEL_DIGITS)
    line = f"{cell(peer.symbol)},{price},{labels},{scalar(peer.exposure_pct)}"
    return f"{line} ({peer.age})" if peer.age else line


@lru_cache(maxsize=128)
def _labels(*labels: str | None) -> str:
    return ",".join(map(scalar, labels))


def allocation_line(allocation: Allocation) -> str:
    sizes = {"requested": allocation.requested, "approved": allocation.approved}
    line = f"allocation: {pairs(sizes, EXACT_DIGITS)}"
    if allocation.reason:
        line += f" reason={summarize(allocation.reason, f'{allocation.pointer}/reason')}"
    return line + extras(allocation)
