"""A desk from DataFrames, CSV files and lists of dicts, under their usual column names."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import UTC
from pathlib import Path
from typing import Any, Literal

from tradebrief.adapters.exports import Line, read_export, side_in
from tradebrief.adapters.table_markets import Markets, value_ratio
from tradebrief.adapters.venue import is_near
from tradebrief.data.cells import Spelling, read_zone
from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.values import fields_of
from tradebrief.desk.account import Fill, Position
from tradebrief.desk.bars.columns import bare, is_header
from tradebrief.desk.desk import Desk
from tradebrief.desk.rates import main_unit

_TIMEFRAME = re.compile(r"\d+(?:[smhdw]|min|wk|mo)|1[DWM]|\d+H")
_NO_HOLDING = re.compile(r"\b(total|cash|pending activity)\b", re.IGNORECASE)
_TOTAL = re.compile(r"(?:\w+ |sub)?totals?:?", re.IGNORECASE)
_NOT_FILLED = re.compile(r"cancel+ed|rejected|expired|failed|pending|working|new", re.IGNORECASE)
_TERMS = ("currency", "multiplier", "kind", "unit", "mark", "value", "cost", "in_lots")


def from_tables(
    *,
    time: object,
    bars: object = None,
    positions: object = None,
    fills: object = None,
    zone: str | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    decimal: Literal[".", ","] | None = None,
    **desk_fields: Any,
) -> Desk:
    """A desk at `time`. Each table is a DataFrame, a file, CSV text or a list of dicts.

    `bars` is a table, a list of files, or a mapping by symbol and then, if there are several, by
    timeframe. `zone`, `dates` and `decimal` settle what the tables leave open: the zone of times
    that name none, the order of 01/02/2024 and the decimal mark. `desk_fields` are any other
    fields of a desk, such as `account`; those in `markets` override what the tables say.
    """
    spelling = Spelling(
        dates,
        decimal,
        'say which with dates="dmy" or dates="mdy"',
        'name the decimal mark with decimal="." or decimal=","',
    )
    local = UTC if zone is None else read_zone(zone)
    markets = Markets(time, desk_fields)
    for symbol, timeframe, source, place in _sources(bars, "", "", "/bars"):
        markets.add_bars(symbol, timeframe, _as_table(source), place, spelling, local)
    rest: dict[str, Any] = {}
    for part, given, read in (("positions", positions, _position), ("fills", fills, _fill)):
        if isinstance(given, list | tuple) and all(isinstance(r, Position | Fill) for r in given):
            desk_fields[part] = [
                r.flat() | {"symbol": markets.at(r.symbol)["symbol"]} for r in given
            ]
        elif given is not None:
            records = desk_fields[part] = []
            for line in read_export(_as_table(given), part, spelling, local):
                if (record := read(line, markets)) is not None:
                    records.append(record)
                elif "time" in line.fields or part == "positions":  # A total may sum later fills.
                    rest.setdefault(f"other_rows_of_{part}", []).append(line.other | line.fields)
    if rest:  # Cash, totals and dividends are no positions or fills, and are not lost either.
        context = desk_fields.get("context")
        desk_fields["context"] = rest | dict(
            fields_of(context) or ({"notes": context} if context else {})
        )
    desk_fields.setdefault("account", {"equity": None})
    return Desk(time=time, **desk_fields | {"markets": list(markets.by_symbol.values())})


def _as_table(source: object) -> object:
    return Path(source) if isinstance(source, str) and "\n" not in source else source


def _sources(
    bars: Any, symbol: str, timeframe: str, place: str
) -> Iterator[tuple[str, str, object, str]]:
    """Each table, with the symbol and the timeframe that it is given under."""
    if isinstance(bars, Mapping) and not is_header([*map(str, bars)]):
        for key, inner in bars.items():
            is_timeframe = symbol or (_TIMEFRAME.fullmatch(str(key)) and not timeframe)
            names = (symbol, str(key)) if is_timeframe else (str(key), timeframe)
            yield from _sources(inner, *names, child(place, key))
    elif isinstance(bars, list | tuple) and all(map(_is_whole_table, bars)):
        for number, inner in enumerate(bars):
            yield symbol, timeframe, inner, child(place, number)
    elif bars is not None:
        yield symbol, timeframe, bars, place


def _is_whole_table(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or hasattr(value, "itertuples")


def _record(line: Line, market: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in line.fields.items() if name not in _TERMS}
    if "is_short" in fields:
        fields.setdefault(
            "side", "short" if str(fields.pop("is_short")).lower() in ("true", "1") else "long"
        )
    return line.other | fields | {"symbol": market["symbol"]}


def _position(line: Line, markets: Markets) -> dict[str, Any] | None:
    fields, quantity = line.fields, abs(line.fields.get("quantity", 0))
    symbol = str(fields.get("symbol", "")).strip()
    is_sum = fields.keys() & {"value", "cost"} and not fields.keys() & {"mark", "entry_price"}
    if quantity and not (symbol or is_sum):
        raise InputError(line.place, "has a quantity and no symbol; add it")
    if not symbol or _TOTAL.fullmatch(symbol) or (not quantity and _NO_HOLDING.search(symbol)):
        return None
    market, line = markets.described(line, is_held=True)
    fields, record, ratio = line.fields, _record(line, market), value_ratio(line)
    # Some brokers show a short only by its negative value. A future's value may be its P&L.
    if ratio and fields["value"] < 0 < fields["mark"] and market.get("kind") != "future":
        record.setdefault("side", "short")
    if (side := side_in(str(record.get("side", "")))) in ("buy", "sell"):
        record["side"] = side
    size = market.get("multiplier") or (None if market.get("kind") in ("option", "future") else 1)
    if size and quantity and "cost" in fields:
        # The cost is in the value's currency, which may not be the price's.
        scale = next((s for s in (1, 0.01) if is_near((ratio or size) / size, s, 0.02)), None)
        if scale:
            record.setdefault("entry_price", abs(fields["cost"]) / quantity / size / scale)
        else:
            record["cost"] = fields["cost"]
    # Interactive Brokers' average cost is that of a whole contract, and other brokers' of a unit.
    cost, mark = fields.get("average_cost"), fields.get("mark", 0)
    if cost and "entry_price" not in record and (size == 1 or (size and cost < mark * size / 3)):
        record["entry_price"] = record.pop("average_cost")
    return record


def _fill(line: Line, markets: Markets) -> dict[str, Any] | None:
    fields = line.fields
    if "symbol" not in fields or not ("quantity" in fields or "price" in fields):
        if "quantity" in fields and "price" in fields:
            raise InputError(line.place, "has a quantity and no symbol; add it")
        return None
    if fields.get("quantity") == 0 or (line.is_ordered and _has_not_filled(line)):
        return None
    market, line = markets.described(line, is_held=False)
    record = _record(line, market)
    side = side_in(str(record.get("side", "")))
    if "quantity" in fields:
        side = side or ("sell" if fields["quantity"] < 0 else "buy")
        record["quantity"] = abs(fields["quantity"])
    if "more_fees" in record:
        record["fee"] = record.get("fee", 0) + record.pop("more_fees")
    # A row's amounts are in its own currency, and a fill's in the account's.
    currency = fields.get("currency")
    if currency and markets.currency and currency != markets.currency:
        if "fee" in record:
            # A share that is quoted in pence or cents has its fee in pounds or rand.
            record.setdefault("fee_currency", main_unit(currency)[0])
        if "pnl" in record:
            record[f"pnl_{currency}"] = record.pop("pnl")
    return record | {"side": side}


def _has_not_filled(line: Line) -> bool:
    statuses = (cell for name, cell in line.other.items() if bare(name).endswith("status"))
    return any(_NOT_FILLED.fullmatch(str(status).strip()) for status in statuses)
