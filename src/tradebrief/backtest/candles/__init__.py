"""Reading candles and computing from them. All of it needs the `candles` extra."""

from tradebrief.data.errors import import_extra

import_extra("pandas", "candles")
import_extra("talib", "candles")
