"""What the columns of a table of candles are called."""

import re
from collections.abc import Iterable

PRICES = ("open", "high", "low", "close")

# The first spelling that a table has wins. Adjusted prices come last: they know of later
# dividends, and most files adjust the close alone.
_SPELLINGS = {
    "time": "opentime timestamp unix unixtime unixtimestamp epoch datetime date time starttime "
    "gmttime localtime tradedate tradingdate ts t dt mts day start datum index",
    "clock": "time hour zeit uhrzeit",
    "end": "closetime endtime",
    "symbol": "symbol ticker pair instrument asset code",
    "open": "open o openprice priceopen opening adjopen",
    "high": "high h highprice pricehigh max adjhigh",
    "low": "low l lowprice pricelow min adjlow",
    "close": "close c closeprice priceclose closing closelast last price adjclose",
    "volume": "volume v basevolume volumefrom tickvolume tickvol vol adjvolume",
}
_TURNOVER = re.compile(r"volume[\W_]*(usd[ct]?|eur|gbp|jpy|currency|quote|to)\W*")
_DECORATION = re.compile(r"^\d\. |\(.*\)|\[.*\]|[^a-z]")


def plain(name: object) -> str:
    """A column's name without case, punctuation, numbering or a unit in brackets."""
    return _DECORATION.sub("", str(name).strip().lower())


def find_columns(names: Iterable[object]) -> dict[str, int]:
    """The position of each field that these column names hold."""
    texts = [str(name).strip().lower() for name in names]
    keys = [plain(text) for text in texts]
    # Beside a volume in the asset, one in the currency of its price is the turnover.
    turnover = [i for i, text in enumerate(texts) if _TURNOVER.fullmatch(text)]
    if sum(key.startswith("volume") for key in keys) > len(turnover):
        keys = ["turnover" if i in turnover else key for i, key in enumerate(keys)]
    found = {}
    for field, spellings in _SPELLINGS.items():
        if known := [keys.index(word) for word in spellings.split() if word in keys]:
            found[field] = known[0]
    if "time" not in found and "end" not in found and keys[:1] in ([""], ["unnamed"]):
        found["time"] = 0  # An index that was saved without its name.
    for field, start in (("time", "date"), ("time", "time"), ("volume", "volume")):
        if longer := [i for i, key in enumerate(keys) if key.startswith(start)]:
            found.setdefault(field, longer[0])  # Such as `Date UTC` or `Volume BTC`.
    if found.get("clock") == found.get("time"):
        found.pop("clock", None)
    return found


def names_prices(names: Iterable[object]) -> bool:
    """Whether these names are a header: they hold at least two of the four prices."""
    return len(find_columns(names).keys() & set(PRICES)) >= 2
