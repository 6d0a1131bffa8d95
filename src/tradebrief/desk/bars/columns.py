"""What the columns of a table of bars are called."""

import re
from collections.abc import Sequence

from tradebrief.data.dating import time_fields

PRICES = ("open", "high", "low", "close")
VALUES = (*PRICES, "volume")

# The first spelling that a table has wins. Adjusted prices come last: they know of later
# dividends, and most files adjust the close alone.
_SPELLINGS = {
    "time": "opentime timeopen timeperiodstart timestamp unix unixtime unixtimestamp epoch "
    "datetime date time starttime gmttime localtime tradedate tradingdate ts t dt mts day start "
    "datum index",
    "clock": "time hour zeit uhrzeit",
    "end": "closetime timeclose timeperiodend endtime",
    "symbol": "symbol ticker pair instrument asset code",
    "open": "open o openprice priceopen opening adjopen",
    "high": "high h highprice pricehigh max adjhigh",
    "low": "low l lowprice pricelow min adjlow",
    "close": "close c closeprice priceclose closing closelast last price adjclose",
    "volume": "volume v basevolume volumefrom tickvolume tickvol vol adjvolume",
    "split": "split splits stocksplits splitfactor splitratio splitcoefficient",
}
_TURNOVER = re.compile(r"volume[\W_]*(usd[ct]?|eur|gbp|jpy|currency|quote|to)\W*")
_DECORATION = re.compile(r"^\d\. |\(.*\)|\[.*\]|[^a-z\d]")
_VENDORS = re.compile(
    r"adj(usted)?(open|high|low|clos(e|ing)|volume|factor|vwap)?(price)?|adjustmentfactor"
    r"|(ex)?dividends?(amount|pershare)?|(unnamed|divcash|capitalgains|repaired).*"
    r"|ignore|key|timeframe|"
)
_DERIVED = re.compile(  # The user's own indicators of volume.
    r"volume(z|zscore|ratio|[se]?ma|mean|avg|std|change|chg|pct|rank|multiple|delta|spike|roc)\d*"
)
_TRADE_COUNTS = frozenset(("tradecount", "count", "n", "trades", "transactions"))


def bare(name: str) -> str:
    """A column's name without case, punctuation, numbering or a unit in brackets."""
    return _DECORATION.sub("", name.strip().lower())


def find_columns(names: Sequence[str]) -> dict[str, int]:
    """The position of each field that these column names hold."""
    keys = [bare(name) for name in names]
    # Beside a volume in the asset, one in the currency of its price is the turnover.
    turnover = [i for i, name in enumerate(names) if _TURNOVER.fullmatch(name.strip().lower())]
    if sum(key.startswith("volume") for key in keys) > len(turnover):
        keys = ["turnover" if i in turnover else key for i, key in enumerate(keys)]
    found = {}
    for field, spellings in _SPELLINGS.items():
        if known := [keys.index(word) for word in spellings.split() if word in keys]:
            found[field] = known[0]
    if "time" not in found and "end" not in found and keys[:1] in ([""], ["unnamed0"], ["key"]):
        found["time"] = 0  # An index that was saved without its name.
    for field, start in (("time", "date"), ("time", "time"), ("volume", "volume")):
        longer = (i for i, key in enumerate(keys) if key.startswith(start) and key != "timeframe")
        longer = (i for i in longer if not _DERIVED.fullmatch(keys[i]))
        if free := [i for i in longer if i not in found.values()]:
            found.setdefault(field, free[0])  # Such as `Date UTC` or `Volume BTC`.
    if found.get("clock") == found.get("time"):
        found.pop("clock", None)
    return found


def is_header(names: Sequence[str]) -> bool:
    """Whether these are the names of at least three of the four prices."""
    return len(find_columns(names).keys() & set(PRICES)) >= 3


def own_columns(names: Sequence[str], found: dict[str, int]) -> list[int]:
    """The user's own columns: all but the bar itself, its times and a vendor's adjustments."""
    keys = [bare(name) for name in names]
    taken = {*" ".join(_SPELLINGS[field] for field in ("time", "end", "symbol")).split(), *VALUES}
    if _TRADE_COUNTS.intersection(keys):  # A vendor's average of one bar is not our `vwap`.
        taken |= {"vwap", "vw"}
    return [
        at
        for at, (name, key) in enumerate(zip(names, keys, strict=True))
        if at not in found.values()
        and key not in taken
        and not (name.isascii() and _VENDORS.fullmatch(key))
        and not time_fields([name])
    ]
