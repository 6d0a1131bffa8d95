"""From what a host, a venue or a table gives to a `Desk`. None of these opens a connection."""

from tradebrief.adapters.alpaca import from_alpaca
from tradebrief.adapters.ccxt import from_ccxt
from tradebrief.adapters.host import from_host
from tradebrief.adapters.tables import from_tables

__all__ = ["from_alpaca", "from_ccxt", "from_host", "from_tables"]
