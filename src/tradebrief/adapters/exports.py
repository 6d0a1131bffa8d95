"""A broker's table of positions or fills, as records under the desk's own names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from tradebrief.data.cells import (
    Spelling,
    amount,
    decimal_mark,
    read_numbers,
    read_times,
    refuse_fractions,
    typed,
    with_clocks,
)
from tradebrief.data.errors import InputError
from tradebrief.data.table import Table
from tradebrief.data.tables import KEY, read_tables
from tradebrief.data.values import plain
from tradebrief.desk.account import trade_side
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
    "price": "fillprice filledavgprice avgfillprice execprice price tprice tradeprice avgprice",
    "id": "fillid execid executionid ibexecid tradeid id",
    "fee": "fee commission feescomm commfee ibcommission fees",
    "more_fees": "fees",
    "fee_currency": "feecurrency feecoin feeasset commissionasset ibcommissioncurrency",
    "order_id": "orderid iborderid",
    "pnl": "pnl realizedpnl",
    "position_side": "positionside posside",
}
PRICES = ("mark", "price", "entry_price", "average_cost", "stop", "target")
"""A row's prices, the one that is likeliest to be current first."""
_NUMBERS = ("quantity", "multiplier", *PRICES, "cost", "value", "fee", "more_fees", "pnl")
_FILLED = ("filled", "filledqty", "filledquantity", "executed", "executedqty")
_SIDE_NAMES = ("side", "direction", "positionside", "buysell", "longshort")
_AVERAGES = ("avgprice", "averageprice")
_NO_SIDE = ("", "--", "both", "net", "flat", "none")
_SIDE_WORDS = {"BTO": "buy", "BTC": "buy", "STO": "sell", "STC": "sell", "L": "buy"}
_SIDE_IN_PROSE = re.compile(r"(?:you )?(bought|sold)\b.*", re.IGNORECASE)
_SIDE_COLUMN = re.compile(r"side|type|direction|action|buy|long|^(?:bs|ls|position)$")
_TITLES = {"positions": "position|holding", "fills": "trade|fill|execution|transaction"}


class Line(NamedTuple):
    place: str
    fields: dict[str, Any]
    """What the desk has a name for. `unit` is the currency sign of the price, if it has one."""
    other: dict[str, Any]
    is_ordered: bool
    """Whether the quantity may be what was ordered, since its column does not say filled."""


def read_export(source: object, part: str, spelling: Spelling, zone: tzinfo) -> Iterator[Line]:
    """The rows of the tables of `positions` or of `fills`. A statement may hold both."""
    spellings = _POSITIONS if part == "positions" else _FILLS
    if not (every := read_tables(source, f"/{part}")):
        # A failed export leaves such a file, and it must not read as a flat account.
        problem = "is empty, with not even a header"
        raise InputError(f"/{part}", f"{problem}; export it again, or give [] if there are none")
    tables = [table for table in every if table.size]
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
        found = _find(table, spellings)
        is_stated = "side" in found and bare(table.names[found["side"]]) in _SIDE_NAMES
        for line in _lines(_without_repeats(table), found, spelling, zone):
            if is_stated and part == "positions":
                _require_side(line)
            yield line


def _require_side(line: Line) -> None:
    """An unsigned position whose side was not understood would pass for a long."""
    side = side_in(str(line.fields.get("side", "")))
    if line.fields.get("quantity", 0) > 0 and side.lower() not in ("buy", "sell", *_NO_SIDE):
        raise InputError(line.place, f"the side {side[:40]!r} is unknown; write long or short")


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
    # A table of orders has the size and the limit that were asked for, beside what was filled.
    for at, key in enumerate(keys):
        if "time" in spellings and key in _FILLED and _holds_numbers(table.columns[at]):
            found["quantity"] = at
            if average := next((name for name in _AVERAGES if name in keys), None):
                found["price"] = keys.index(average)
    # A side that is missed makes a sale a purchase, so it is also found by what its column holds.
    for at, key in enumerate(keys):
        is_free = "side" not in found and at not in found.values() and _SIDE_COLUMN.search(key)
        if is_free and any(side_in(str(cell)) in ("buy", "sell") for cell in table.columns[at]):
            found["side"] = at
    return found


def _holds_numbers(column: Iterable[Any]) -> bool:
    """Not times, flags or shares in percent, which a column named Filled may hold too."""
    cells = [plain(cell) for cell in column]
    return all(re.fullmatch(r"[-\d., ]*", str(cell)) for cell in cells if cell is not None)


def side_in(cell: str) -> str:
    """`buy` or `sell` from a cell of an export. Any other word is left as it is."""
    prose = _SIDE_IN_PROSE.fullmatch(cell)
    return str(trade_side(prose[1] if prose else _SIDE_WORDS.get(cell.strip().upper(), cell)))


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
        refuse_fractions(cells[field] if field in PRICES else (), table.at, spelling)
        cells[field] = read_numbers(cells[field], field, mark, table.at, spelling.ask_decimal)
    if "fee" in found and _is_outflow(bare(table.names[found["fee"]]), cells["fee"]):
        for field in cells.keys() & {"fee", "more_fees"}:
            if field == "fee" or all((fee or 0) <= 0 for fee in cells[field]):
                cells[field] = [fee and -fee for fee in cells[field]]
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
    counted = bare(table.names[found["quantity"]])
    cells |= {"in_lots": [True] * table.size} if counted == "lots" else {}
    for row in range(table.size):
        fields, other = (
            {name: column[row] for name, column in each.items() if _is_given(column, row)}
            for each in (cells | {"unit": units or [""] * table.size}, others)
        )
        yield Line(table.at(row), fields, other, counted not in _FILLED)


def _is_outflow(name: str, fees: list[Any]) -> bool:
    """Whether fees are written as money that left. Elsewhere a negative fee is a rebate."""
    never_positive = all((fee or 0) <= 0 for fee in fees)
    return name in ("commfee", "ibcommission") or ("comm" in name and never_positive)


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
