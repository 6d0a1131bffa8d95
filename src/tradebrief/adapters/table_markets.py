"""The markets that tables bring, with the terms that their rows state or show."""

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
from tradebrief.data.values import fields_of
from tradebrief.desk.bars.file_names import symbol_in
from tradebrief.desk.bars.rows import Row, bars_by_symbol
from tradebrief.desk.bars.sheets import usual_gap
from tradebrief.desk.bars.spans import length
from tradebrief.desk.rates import IN_HUNDREDTHS, Rates, main_unit
from tradebrief.desk.symbols import Symbols
from tradebrief.desk.writing import written

_OPTION = re.compile(
    r".*\d{6}[CP][\d.]+|.* [\d.]+ (?:[CP]|Call|Put)|\S+ [\d/]{6,10} (?:Call|Put) \$?[\d.,]+"
)
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW"}
_YEN_AND_YUAN = ("JPY", "CNY", "CNH")
_DAY = 86_400
_SAME = 0.05  # Prices and rates of one day, from two sources.


class Markets:
    """The caller's markets, and one more for each symbol that a table brings."""

    def __init__(self, desk_fields: Mapping[str, Any]) -> None:
        listed = [
            dict(mapping(written(m), f"/markets/{n}"))
            for n, m in enumerate(sequence(desk_fields.get("markets"), "/markets"))
        ]
        self.by_symbol = {str(market.get("symbol")): market for market in listed}
        self._declared = list(self.by_symbol)
        self._words: dict[str, frozenset[str]] = {}
        self._sized = {name for name, market in self.by_symbol.items() if market.get("multiplier")}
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
            if priced := [row for row in rows if row.get("close")]:
                self._closes[market["symbol"]] = max(priced, key=lambda row: row["time"])["close"]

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
        # Some brokers list an option under its stock's symbol, and name it in another column.
        texts = (cell for cell in line.other.values() if isinstance(cell, str))
        named = (text for text in texts if text.startswith(f"{symbol} ") and len(text) < 100)
        market = self.at(symbol := next(filter(_OPTION.fullmatch, named), symbol))
        kind = str(fields.get("kind", "")).lower()
        is_option = "opt" in kind or kind == "fop" or _OPTION.fullmatch(symbol)
        terms = {
            "kind": "option" if is_option else "future" if "fut" in kind else None,
            "currency": fields.get("currency") or self._signed(fields.get("unit")),
            "multiplier": fields.get("multiplier"),
        }
        # A fill's currency may be the one that it was settled in.
        told = {"kind": kind and (terms["kind"] or "other"), "multiplier": terms["multiplier"]}
        told |= {"currency": terms["currency"], "price": fields.get("mark")} if is_held else {}
        self._require_one_instrument(market["symbol"], told, line.place)
        market |= {name: value for name, value in terms.items() if value and not market.get(name)}
        close = self._closes.get(market["symbol"])
        line = _in_quoted_unit(line, market, terms["currency"] or self.currency, close)
        if line.fields.get("mark") and market.get("price") is None:
            market["price"] = line.fields["mark"]
        if ratio := value_ratio(line):
            self._check_value(market, ratio, line.place)
        if fields.get("in_lots") and not market.get("multiplier"):
            raise InputError(line.place, "counts lots; give their size as a multiplier in markets=")
        return market, line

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

    def _check_value(self, market: dict[str, Any], ratio: float, place: str) -> None:
        """The broker's value of a position shows how many units a contract holds."""
        # Brokers write a multiplier of 1 for a bond too, whose price is in percent.
        if market["symbol"] in self._sized or market.get("multiplier") not in (None, 1):
            return
        currency = market.get("currency")
        share, rate = main_unit(currency or "")[1], self._rates.of(currency)
        # The value may be in the account's currency, so without a rate it shows nothing.
        if rate is None or any(is_near(ratio, unit, _SAME) for unit in (1, share, rate)):
            return
        size = float(f"{ratio:.1g}")
        if is_near(ratio, size, 0.005) and not 0.1 < size < 10 and share == 1:
            market["multiplier"] = size
        elif market.get("multiplier") or market.get("kind") not in ("future", "option"):
            problem = f"is worth {ratio:.4g} times its quantity times its price"
            raise InputError(place, f"{problem}; give its multiplier or currency in markets=")


def value_ratio(line: Line) -> float | None:
    """A position's stated value over its quantity times its price."""
    quantity, mark, value = (line.fields.get(name, 0) for name in ("quantity", "mark", "value"))
    return abs(value / mark / quantity) if quantity and mark and abs(value) >= 1 else None


def _in_quoted_unit(
    line: Line, market: Mapping[str, Any], currency: str | None, close: float | None
) -> Line:
    """A broker may write pounds for a share that is quoted in pence, as its bars are."""
    prices = {name: line.fields[name] for name in PRICES if line.fields.get(name)}
    if not prices:
        return line
    whole, share = main_unit(market.get("currency") or currency or "")
    times = (close or 0) / abs(next(iter(prices.values())))
    is_hundredfold = 50 < times < 200
    is_whole = main_unit(currency or "") == (whole, 1) and is_near(value_ratio(line) or 0, 1, _SAME)
    if share < 1 and (is_hundredfold or is_whole):
        return line._replace(fields=line.fields | {n: price / share for n, price in prices.items()})
    # An entry may truly be a hundredth of today's price. A mark may not.
    is_mark_off = "mark" in prices and (is_hundredfold or 1 / 200 < times < 1 / 50)
    if is_mark_off or (is_hundredfold and whole in IN_HUNDREDTHS):
        problem = "its price and the close of its bars differ a hundredfold"
        raise InputError(line.place, f"{problem}; give the bars' currency in markets=, as in GBp")
    return line


def _timeframe(times: list[float], place: str) -> str:
    if (gap := usual_gap(times)) is None:
        raise InputError(place, 'has one bar; give its timeframe, as in {"AAPL": {"1d": frame}}')
    days = round(gap / _DAY) if gap > _DAY * 0.9 else 0  # Summer time moves a gap by an hour.
    return "1M" if 28 <= days <= 31 else "1w" if days == 7 else length(days * _DAY or gap)
