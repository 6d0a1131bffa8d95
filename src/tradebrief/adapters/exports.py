"""A broker's table of positions or fills, as records under the desk's own names."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from tradebrief.data.cells import (
    Spelling,
    amount,
    decimal_mark,
    read_numbers,
    read_times,
    typed,
    with_clocks,
)
from tradebrief.data.errors import InputError
from tradebrief.data.table import Table
from tradebrief.data.tables import KEY, read_tables
from tradebrief.data.values import plain
from tradebrief.desk.bars.columns import bare

# The first spelling that a table has wins.
_SHARED = {
    "symbol": f"symbol ticker pair instrument financialinstrument contract market code {KEY}",
    "quantity": "quantity qty shares contracts units filledqty executed position size lots amount",
    "side": "side buysell action direction transcode positionside",
    "is_short": "isshort",
    "currency": "currency currencyprimary ccy",
    "multiplier": "multiplier mult contractsize",
    "kind": "assetcategory assetclass assettype securitytype sectype kind",
}
_POSITIONS = _SHARED | {
    "entry_price": "entryprice avgentryprice averageentryprice avgprice averageprice costprice "
    "costbasisprice averagecostbasis costshare costpershare unitcost "
    "pricepaid purchaseprice tradeprice openprice openrate entry",
    "average_cost": "averagecost avgcost",
    "cost": "costbasistotal costbasismoney costbasis totalcost",
    "mark": "markprice mark currentprice marketprice lastprice closeprice last",
    "value": "marketvalue mktval currentvalue positionvalue value",
    "opened_at": "openedat opendate opentime opendatetime entrytime entrydate dateacquired",
    "stop": "stop stoploss stopprice sl",
    "target": "target takeprofit targetprice tp",
}
_FILLS = _SHARED | {
    "time": "datetime timestamp filledat executedat exectime transactiontime tradedate "
    "activitydate rundate date time",
    "clock": "time tradetime",
    "price": "price tprice tradeprice fillprice filledavgprice avgprice execprice",
    "id": "fillid execid executionid ibexecid tradeid id",
    "fee": "fee commission feescomm commfee ibcommission fees",
    "more_fees": "fees",
    "pnl": "pnl realizedpnl",
}
_NUMBERS = (
    *("quantity", "multiplier", "entry_price", "average_cost", "cost", "mark", "value"),
    *("stop", "target", "price", "fee", "more_fees", "pnl"),
)
_TITLES = {"positions": "position|holding", "fills": "trade|fill|execution|transaction"}


class Line(NamedTuple):
    place: str
    fields: dict[str, Any]
    """What the desk has a name for. `unit` is the currency sign of the price, if it has one."""
    other: dict[str, Any]


def read_export(source: object, part: str, spelling: Spelling, zone: tzinfo) -> Iterator[Line]:
    """The rows of the tables of `positions` or of `fills`. A statement may hold both."""
    spellings = _POSITIONS if part == "positions" else _FILLS
    tables = [table for table in read_tables(source, f"/{part}") if table.size]
    usable = [t for t in tables if {"symbol", "quantity"} <= _find(t, spellings).keys()]
    if tables and not usable:
        has = ", ".join(tables[0].names[:20])
        raise InputError(tables[0].place, f"needs a symbol and a quantity column; it has {has}")
    if len(tables) > 1:
        titled = [t for t in usable if re.search(_TITLES[part], f"{t.title} {t.names[0]}", re.I)]
        usable = titled or [t for t in usable if ("time" in _find(t, _FILLS)) == (part == "fills")]
        if not usable:
            raise InputError(tables[0].place, f"none of its tables holds {part}; leave it out")
    for table in usable:
        yield from _lines(_without_repeats(table), _find(table, spellings), spelling, zone)


def _find(table: Table, spellings: Mapping[str, str]) -> dict[str, int]:
    keys = [bare(name) for name in table.names]
    if keys == [KEY, "value"]:  # A mapping from symbol to quantity.
        return {"symbol": 0, "quantity": 1}
    found: dict[str, int] = {}
    for field, words in spellings.items():
        places = (keys.index(word) for word in words.split() if word in keys)
        if free := [at for at in places if at not in found.values()]:
            found[field] = free[0]
    # Alone, a position's `price` could as well be its entry.
    if (
        "price" in keys
        and "mark" in spellings
        and found.keys() & {"value", "cost", "entry_price", "average_cost"}
    ):
        found.setdefault("mark", keys.index("price"))
    if "side" not in found and "type" in keys:
        types = {str(cell).lower() for cell in table.columns[keys.index("type")]}
        found |= {"side": keys.index("type")} if types & {"buy", "sell", "long", "short"} else {}
    return found


def _without_repeats(table: Table) -> Table:
    """Interactive Brokers lists each row again in subtotals, lots and the fills of an order."""
    if table.names[1:2] != ["Header"]:
        return table
    rows = list(zip(*table.columns, strict=True))
    again = {"Lot", "ClosedLot", *(["Trade"] if any(row[2] == "Order" for row in rows) else [])}
    kept = [n for n, row in enumerate(rows) if row[1] == "Data" and row[2] not in again]
    labelling = 2 + (table.names[2] == "DataDiscriminator")
    columns = [[rows[n][at] * (at >= labelling) for n in kept] for at in range(len(table.columns))]
    return table._replace(columns=columns, size=len(kept), lines=[table.lines[n] for n in kept])


def _lines(table: Table, found: dict[str, int], spelling: Spelling, zone: tzinfo) -> Iterator[Line]:
    cells = {field: [plain(cell) for cell in table.columns[at]] for field, at in found.items()}
    numeric = [field for field in _NUMBERS if field in cells]
    mark = spelling.decimal or decimal_mark(cell for field in numeric for cell in cells[field])
    mark = mark or ("." if table.separator in (",", None) else None)
    prices = cells.get("mark") or cells.get("price") or cells.get("entry_price") or []
    units = [(amount(str(cell), mark or ".") or (0, ""))[1] for cell in prices]
    for field in numeric:
        cells[field] = read_numbers(cells[field], field, mark, table.at, spelling.ask_decimal)
    if "fee" in found and bare(table.names[found["fee"]]) in ("commfee", "ibcommission"):
        cells["fee"] = [fee and -fee for fee in cells["fee"]]  # Written as money that left.
    if "clock" in cells and "time" in cells:
        cells["time"] = with_clocks(cells["time"], cells.pop("clock")) or cells["time"]
    for field in cells.keys() & {"time", "opened_at"}:
        # A footer has words where other rows have their time.
        traded = zip(cells[field], cells["symbol"], cells["quantity"], strict=True)
        written = [
            cell if symbol or size or _is_dated(cell) else None for cell, symbol, size in traded
        ]
        times = read_times(written, table.at, spelling.dates, spelling.ask_dates)
        cells[field] = [_written(moment, zone) for moment in times]
    others = {
        name: typed(list(column), name, mark) if table.separator else list(map(plain, column))
        for at, (name, column) in enumerate(zip(table.names, table.columns, strict=True))
        if at not in found.values()
    }
    for row in range(table.size):
        fields, other = (
            {name: column[row] for name, column in each.items() if _is_given(column, row)}
            for each in (cells | {"unit": units or [""] * table.size}, others)
        )
        yield Line(table.at(row), fields, other)


def _is_given(column: list[Any], row: int) -> bool:
    return column[row] not in (None, "", "--")


def _is_dated(cell: object) -> bool:
    return not isinstance(cell, str) or cell[:1].isdigit()


def _written(moment: Any, zone: tzinfo) -> str | None:
    """ISO text. A bare date stays one, so that it is known only when its day is over."""
    if isinstance(moment, datetime) and moment.tzinfo is None:
        is_date = moment.time() == datetime.min.time()  # As pandas reads a column of dates.
        moment = moment.date() if is_date else moment.replace(tzinfo=zone)
    return moment and str(moment.isoformat())
