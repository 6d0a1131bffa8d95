"""The markets that tables bring, with the terms that their rows state or show."""

import math
import os
import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any

from tradebrief.adapters.exports import PRICES, Line
from tradebrief.adapters.venue import given, is_near
from tradebrief.data.cells import Spelling
from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.reading import mapping, number, sequence
from tradebrief.data.times import read_time
from tradebrief.data.values import fields_of
from tradebrief.desk.bars.file_names import symbol_in
from tradebrief.desk.bars.rows import Row, bars_by_symbol
from tradebrief.desk.bars.sheets import usual_gap
from tradebrief.desk.bars.spans import length
from tradebrief.desk.rates import IN_HUNDREDTHS, Rates, main_unit
from tradebrief.desk.symbols import Symbols
from tradebrief.desk.writing import written

_OPTION = re.compile(r".*\d{6}[CP][\d.]+|.* [\d.]+ (?:[CP]|Call|Put)")
_EXPIRY = r"(?:[\d/-]{6,10}|\d\d?[A-Z]{3}\d\d|[A-Z]{3} \d\d?,? '?\d{2,4})"
_STRIKE, _RIGHT = r"\$?[\d.,]{1,12}", r"(?:[CP]|Call|Put)"
_DESCRIBED_OPTION = re.compile(
    rf"(\S{{1,10}}) +(?:\d{{6}}[CP]\d+|{_EXPIRY} (?:{_STRIKE} {_RIGHT}|{_RIGHT} {_STRIKE}))", re.I
)
_STOCK = re.compile(r"stk|stock|equit|etf")
_QUOTED_IN_HUNDREDTHS = (".L", ".JO", ".TA")  # Yahoo's names for these exchanges.
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW"}
_YEN_AND_YUAN = ("JPY", "CNY", "CNH")
_DAY = 86_400
_HUNDREDTH = 0.01
_HALF_A_CENT = 0.005  # By this much an export may have rounded a price.
_SAME = 0.05  # Prices and rates of one day, from two sources.


class Markets:
    """The caller's markets, and one more for each symbol that a table brings."""

    def __init__(self, time: object, desk_fields: Mapping[str, Any]) -> None:
        self._now = math.inf if time is None else read_time(time, "/time").timestamp()
        listed = [
            dict(mapping(written(m), f"/markets/{n}"))
            for n, m in enumerate(sequence(desk_fields.get("markets"), "/markets"))
        ]
        self.by_symbol = {str(market.get("symbol")): market for market in listed}
        self._declared = list(self.by_symbol)
        self._words: dict[str, frozenset[str]] = {}
        self._given = {
            name: {key for key in market if market[key]} for name, market in self.by_symbol.items()
        }
        self._closes: dict[str, float] = {}
        self._said: dict[tuple[str, str], tuple[Any, str]] = {}
        self.currency = (fields_of(desk_fields.get("account")) or {}).get("currency")
        stated = given(desk_fields.get("rates"), "/rates").items()
        rates = {str(name): number(rate, child("/rates", name)) for name, rate in stated}
        self._rates = Rates(self.currency, rates, (), lambda _: None)

    def at(self, symbol: str) -> dict[str, Any]:
        if symbol not in self.by_symbol:
            symbol = Symbols(self.by_symbol).find(symbol) or symbol
        return self.by_symbol.setdefault(symbol, {"symbol": symbol})

    def add_bars(
        self,
        symbol: str,
        timeframe: str,
        source: object,
        place: str,
        spelling: Spelling,
        zone: tzinfo,
    ) -> None:
        found = bars_by_symbol(source, place, spelling, zone)
        if symbol and len(found) > 1:
            found = {symbol: found[Symbols(found).require(symbol, place)]}
        for named, rows in found.items():
            times = [datetime.fromisoformat(row["time"]).timestamp() for row in rows]
            name = symbol or named or self._unnamed(source, times, place)
            market = self.at(name)
            bars: dict[str, tuple[Row, ...]] = dict(market.get("bars") or {})
            key = timeframe or _timeframe(times, place)
            market["bars"] = bars | {key: (*bars.get(key, ()), *rows)}
            closes = zip(times, [row["close"] for row in rows], strict=True)
            if begun := [(time, close) for time, close in closes if close and time <= self._now]:
                self._closes[market["symbol"]] = max(begun)[1]

    def _unnamed(self, source: object, times: list[float], place: str) -> str:
        if isinstance(source, os.PathLike):
            named = symbol_in(os.fspath(source), times)
            if self._words.setdefault(named.symbol, named.rest) != named.rest:
                raise InputError(place, "may or may not be another instrument; give bars by symbol")
            return named.symbol
        if len(self._declared) == 1 and place == "/bars":
            return self._declared[0]
        raise InputError(place, 'names no symbol; give the bars by symbol, as in {"AAPL": frame}')

    def described(self, line: Line, *, is_held: bool) -> tuple[dict[str, Any], Line]:
        """The row's market, with the terms that it lacked, and the row in that market's unit."""
        fields, symbol = line.fields, str(line.fields["symbol"]).strip()
        kind = str(fields.get("kind", "")).lower()
        # Some brokers list an option under its stock's symbol, and name it in another column.
        cells = () if _STOCK.search(kind) and "opt" not in kind else line.other.values()
        texts = (_DESCRIBED_OPTION.fullmatch(str(cell)) for cell in cells)
        described = next((found[0] for found in texts if found and found[1] == symbol), None)
        market = self.at(described or symbol)
        is_option = described or "opt" in kind or kind == "fop" or _OPTION.fullmatch(symbol)
        terms = {
            "kind": "option" if is_option else "future" if "fut" in kind else None,
            "currency": fields.get("currency") or self._signed(fields.get("unit")),
            "multiplier": fields.get("multiplier"),
        }
        told = terms | {"kind": terms["kind"] or (_STOCK.search(kind) and "stock")}
        if not is_held:
            del told["currency"]  # A fill's may be the one that it was settled in.
        elif "price" not in self._given.get(market["symbol"], ()):
            told["price"] = fields.get("mark")
        self._require_one_instrument(market["symbol"], told, line.place)
        market |= {name: value for name, value in terms.items() if value and not market.get(name)}
        line = self._in_quoted_unit(line, market, terms["currency"])
        if line.fields.get("mark") and market.get("price") is None:
            market["price"] = line.fields["mark"]
        if ratio := value_ratio(line):
            self._check_value(market, ratio, line)
        if fields.get("in_lots") and not (
            market.get("multiplier") or is_near(ratio or 0, 1, _SAME)
        ):
            raise InputError(line.place, "counts lots; give their size as a multiplier in markets=")
        return market, line

    def _in_quoted_unit(self, line: Line, market: Mapping[str, Any], currency: str | None) -> Line:
        """A broker may write pounds for a share that is quoted in pence, as its bars are."""
        prices = {name: line.fields[name] for name in PRICES if line.fields.get(name)}
        if not prices:
            return line
        whole, share = main_unit(market.get("currency") or "")
        may_be_whole = share < 1 and (not currency or main_unit(currency) == (whole, 1))
        close, is_current = self._closes.get(market["symbol"]), "mark" in prices
        times = (close or 0) / abs(next(iter(prices.values())))
        is_hundredth = 50 < times < 200
        # With no bars, a value of quantity times price hints at pounds, since values are in those.
        if may_be_whole and (is_hundredth if close else is_near(value_ratio(line) or 0, 1, _SAME)):
            if not (currency or (close and is_current)):
                problem = f"its prices may be in {whole} or in hundredths of it"
                raise InputError(line.place, f"{problem}; add a currency column")
            return line._replace(fields=line.fields | {n: p / share for n, p in prices.items()})
        # An entry may truly be a hundredth of today's price, as a coin's may. A mark may not.
        is_suspect = is_current or (share == 1 and self._may_be_in_hundredths(market))
        if is_suspect and (is_hundredth or 1 / 200 < times < 1 / 50):
            problem = "its price and the close of its bars differ a hundredfold"
            remedy = "give the bars' currency in markets=, as in GBp"
            raise InputError(line.place, f"{problem}; {remedy}")
        return line

    def _may_be_in_hundredths(self, market: Mapping[str, Any]) -> bool:
        """Whether its bars may be in pence or cents, though nobody has said so."""
        symbol, currency = market["symbol"], market.get("currency") or self.currency
        if symbol.endswith(_QUOTED_IN_HUNDREDTHS):
            return True
        is_stated = "currency" in self._given.get(symbol, ())
        return currency in IN_HUNDREDTHS and currency not in symbol and not is_stated

    def _signed(self, unit: str | None) -> str | None:
        """The currency of a price's sign. `$` and `¥` stand for several, the account's first."""
        if not (unit and self.currency) or (unit == "$" and "D" in self.currency):
            return None
        return None if unit == "¥" and self.currency in _YEN_AND_YUAN else _SIGNS.get(unit, unit)

    def _require_one_instrument(self, symbol: str, terms: Mapping[str, Any], place: str) -> None:
        for name, value in terms.items():
            if not value:
                continue
            first, there = self._said.setdefault((symbol, name), (value, place))
            if first != value and not (name == "price" and is_near(first, value, _SAME)):
                problem = f"{symbol[:40]!r} has another {name} at {there}"
                raise InputError(place, f"{problem}; give each instrument its own symbol")

    def _check_value(self, market: dict[str, Any], ratio: float, line: Line) -> None:
        """The broker's value of a position shows how many units a contract holds."""
        stated, is_future = market.get("multiplier"), market.get("kind") == "future"
        # Brokers write a multiplier of 1 for a bond too, whose price is in percent.
        is_settled = stated and (stated != 1 or is_future)
        if is_settled or "multiplier" in self._given.get(market["symbol"], ()):
            return
        currency = market.get("currency")
        share, rate = main_unit(currency or "")[1], self._rates.of(currency)
        if rate is None:  # The value may be in the account's currency, so it shows nothing.
            return
        slack = _SAME + _HALF_A_CENT / abs(line.fields["mark"])
        if any(is_near(ratio, unit, _SAME) for unit in (share, rate)) or abs(ratio - 1) < slack:
            return
        sizes = {_round_size(ratio / unit) for unit in (share, rate)} - {None}
        # A future's value may be its P&L, which is a small share of its price.
        if len(sizes) == 1 and not (is_future and _HUNDREDTH in sizes):
            market["multiplier"] = sizes.pop()
        elif stated or market.get("kind") not in ("future", "option"):
            problem = f"is worth {ratio:.4g} times its quantity times its price"
            remedy = "give its multiplier or currency in markets="
            raise InputError(line.place, f"{problem}; {remedy}")


def _round_size(ratio: float) -> float | None:
    """A contract's usual size, or the hundredth of a price in pence or in percent."""
    size = float(f"{ratio:.1g}")
    return size if is_near(ratio, size, 0.005) and (size >= 10 or size == _HUNDREDTH) else None


def value_ratio(line: Line) -> float | None:
    """A position's stated value over its quantity times its price."""
    quantity, mark, value = (line.fields.get(name, 0) for name in ("quantity", "mark", "value"))
    return abs(value / mark / quantity) if quantity and mark and abs(value) >= 1 else None


def _timeframe(times: list[float], place: str) -> str:
    if (gap := usual_gap(times)) is None:
        raise InputError(place, 'has one bar; give its timeframe, as in {"AAPL": {"1d": frame}}')
    days = round(gap / _DAY) if gap > _DAY * 0.9 else 0  # Summer time moves a gap by an hour.
    return "1M" if 28 <= days <= 31 else "1w" if days == 7 else length(days * _DAY or gap)
