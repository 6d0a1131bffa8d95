"""The account, its positions and limits, and a line for each symbol."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from tradebrief.desk.account import Account, Allocation, Fill, side_of
from tradebrief.desk.holdings import Holding
from tradebrief.desk.instrument import Peer
from tradebrief.desk.limits import Envelope
from tradebrief.prompts.numbers import EXACT_DIGITS, LEVEL_DIGITS, format_number
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import pairs, scalar, summarize
from tradebrief.shaping.sections.notes import extras

LAST_TO_GO = 100
"""The priority of positions, limits and the judge's orders."""
OVERFLOW = 65
"""The priority of the far end of such a list, which must not crowd out the symbol being decided."""

MONEY_DIGITS = 6
_PROTECTED_POSITIONS = 40
_PROTECTED_LIMITS = 20
STATISTICS = (
    "realized_pnl_7d",
    "realized_pnl_30d",
    "sharpe_30d",
    "max_drawdown_90d",
    "win_rate_30d",
    "profit_factor_30d",
)


def limits_section(envelope: Envelope) -> Section:
    """Limits print exactly: a rounded limit is another limit."""
    items = [
        Item(
            f"{cell(limit.name)}={summarize(limit.value, limit.pointer, 300, EXACT_DIGITS)}",
            priority=None if rank < _PROTECTED_LIMITS else OVERFLOW,
            id=limit.name[:100],
        )
        for rank, limit in enumerate(envelope.limits)
    ]
    return Section(
        "risk_limits",
        items or ["none given"],
        title="Risk limits",
        priority=LAST_TO_GO + 1,
        strict=True,
        kind="risk limits",
        pointer=envelope.pointer,
        dedupe=False,
    )


def account_section(account: Account, *, priority: int = 45) -> Section:
    """Equity and cash, which go late, and the account's statistics at `priority`."""
    money = pairs({"equity": account.equity, "cash": account.cash}, MONEY_DIGITS)
    statistics = pairs({name: getattr(account, name) for name in STATISTICS}) + extras(account)
    items = [Item(money, priority=LAST_TO_GO - 5), *map(Item, filter(None, [statistics.strip()]))]
    return Section(
        "account",
        items,
        title="Account",
        priority=priority,
        kind="account lines",
        pointer=account.pointer,
        dedupe=False,
    )


def position_cells(position: Holding) -> str:
    quantity = format_number(position.quantity, LEVEL_DIGITS)
    side = side_of(position.quantity)
    return f"{cell(position.symbol)},{side},{quantity},{scalar(position.exposure_pct)}"


def positions_section(
    positions: Sequence[Holding],
    pointer: str,
    *,
    columns: str = "",
    cells: Callable[[Holding], str] | None = None,
    protected: int = _PROTECTED_POSITIONS,
    most: int | None = None,
) -> Section:
    """Open positions, largest first. Those that do not fit are totalled.

    The first `protected` are the last thing in a prompt to go. `cells` fills further `columns`.
    """

    def line(position: Holding) -> str:
        return position_cells(position) + (f",{cells(position)}" if cells else "")

    items = [
        Item(
            partial(line, position),
            priority=LAST_TO_GO + 2 if rank < protected else OVERFLOW,
            id=position.symbol,
        )
        for rank, position in enumerate(positions)
    ]
    return Section(
        "positions",
        items or ["none: every symbol is flat"],
        title="Positions",
        header=f"symbol,side,quantity,exposure_pct,{columns}".rstrip(",") if items else "",
        counted=bool(items),
        required=not items,
        kind="positions",
        pointer=pointer,
        max_items=most,
        contiguous=True,
        tail=lambda shown: position_totals(positions[shown:]),
        dedupe=False,
    )


def position_totals(positions: Sequence[Holding]) -> str:
    shares = [p.exposure_pct for p in positions if p.exposure_pct is not None]
    totals = {
        "long": sum([p.quantity > 0 for p in positions]),
        "short": sum([p.quantity < 0 for p in positions]),
        "gross_pct": float(sum(map(abs, shares))),
        "net_pct": float(sum(shares)),
        "unpriced": len(positions) - len(shares) or None,
    }
    return f"together: {pairs(totals)}"


PEER_COLUMNS = "symbol,close,trend_state,vol_state,regime,exposure_pct"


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


FILL_COLUMNS = "time,symbol,side,qty,price,trigger_id,pnl"


def fill_line(fill: Fill) -> str:
    cells = (
        scalar(fill.timestamp),
        cell(fill.symbol),
        cell(fill.side),
        scalar(fill.qty, LEVEL_DIGITS),
        scalar(fill.price, MONEY_DIGITS),
        scalar(fill.trigger_id, limit=200, pointer=fill.pointer),
        scalar(fill.pnl),
    )
    return ",".join(cells) + extras(fill)
