"""From what a host, a venue or a table gives to a `Desk`. None of these opens a connection."""

from typing import TYPE_CHECKING

from tradebrief.data.lazy import lazy_exports

if TYPE_CHECKING:
    from tradebrief.adapters.alpaca import from_alpaca
    from tradebrief.adapters.ccxt import from_ccxt
    from tradebrief.adapters.host import from_host
    from tradebrief.adapters.tables import from_tables
else:
    # Every build imports this package, so each adapter loads on first use.
    _HOMES = ("alpaca", "ccxt", "host", "tables")
    __getattr__ = lazy_exports(__name__, {f"{__name__}.{k}": f"from_{k}" for k in _HOMES})

__all__ = ["from_alpaca", "from_ccxt", "from_host", "from_tables"]
