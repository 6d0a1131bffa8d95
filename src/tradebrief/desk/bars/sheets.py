"""From any table to the columns of its bars, as numbers and epoch times."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from tradebrief.data.cells import (
    Spelling,
    amount,
    decimal_mark,
    read_numbers,
    read_times,
    refuse_fractions,
    tidy,
    typed,
    with_clocks,
)
from tradebrief.data.errors import InputError
from tradebrief.data.table import Table, tells_apart
from tradebrief.data.tables import read_tables
from tradebrief.data.times import EPOCH
from tradebrief.data.values import plain
from tradebrief.desk.bars.columns import (
    PRICES,
    VALUES,
    bare,
    find_columns,
    is_header,
    own_columns,
)
from tradebrief.desk.bars.guessing import base_volume, name_columns

_SAMPLE_ROWS = 100
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_FIRST, _LAST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1801, 2200))
_RATIO = re.compile(r"(\d+(?:\.\d+)?) ?(?::|/|-?for-?) ?(\d*[1-9]\d*(?:\.\d+)?)")


class Sheet(NamedTuple):
    """The bars of one table, in its own order. NaN stands for a missing number or time."""

    table: Table
    """Where the rows came from. Its cells are dropped, to free their memory."""
    symbols: dict[str, Sequence[int]]
    """The rows of each symbol. The symbol is empty where the table names none."""
    times: "array[float]"
    local: bytes
    """For each row, whether its time named no zone and was taken as UTC."""
    at_close: bool
    values: dict[str, "array[float]"]
    """The prices, the volume and `split`: new shares for each old one."""
    own: dict[str, Sequence[Any]]


def read_sheets(source: object, place: str, spelling: Spelling) -> Iterator[Sheet]:
    """A sheet for each table of bars, and for each symbol where symbols stand side by side."""
    tables = [source] if isinstance(source, Table) else read_tables(source, place, is_header)
    for table in [tables[0], *(t for t in tables[1:] if is_header(t.names))] if tables else []:
        if table.size:
            yield from (_sheet(part, symbol, spelling) for symbol, part in _side_by_side(table))


def _side_by_side(table: Table) -> Iterator[tuple[str, Table]]:
    pairs = [label for label in table.labels if len(label) == 2 and all(label)]
    level = int(is_header([label[0] for label in pairs]))
    if not pairs:
        yield "", table
    for symbol in dict.fromkeys(label[level] for label in pairs):
        labels, columns = [], []
        for label, column in zip(table.labels, table.columns, strict=True):
            shared = len(label) != 2 or not all(label)
            if shared or label[level] == symbol:
                labels.append(label if shared else (label[1 - level],))
                columns.append(column)
        yield symbol, table._replace(labels=labels, columns=columns)


def _sheet(table: Table, symbol: str, spelling: Spelling) -> Sheet:
    names, columns = table.names, table.columns
    headed, found = is_headed(names), columns_of(table)
    stamp = "time" if "time" in found or "end" not in found else "end"
    if missing := [field for field in (stamp, *PRICES) if field not in found]:
        has = ", ".join(names[:20]) if headed else f"{len(names)} without names"
        raise InputError(table.place, f"has no {missing[0]} column; add one. It has: {has}")
    values, mark = _numbers(table, found, spelling)
    prices = zip(*(values[name] for name in PRICES), strict=True)
    priceless = {row for row, total in enumerate(map(sum, prices)) if total != total}
    times, local = _times(table, _stamps(table, found, stamp), priceless, spelling)
    # 09:59:59.999 is the last instant of a bar, whatever its column is called.
    at_end = all(time % 60 >= 59 for time in times[:_SAMPLE_ROWS] if time == time)
    times = array("d", (time // 1 + 1 if at_end else (time + 0.5) // 1 for time in times))
    own = {names[at]: _own(table, at, mark) for at in own_columns(names, found) if headed}
    named = [name for name in own if tells_apart(name, own[name], times)]
    symbols: dict[str, Sequence[int]] = {symbol: range(table.size)}
    if not symbol and ("symbol" in found or named):
        cells = columns[found["symbol"] if "symbol" in found else names.index(named[0])]
        symbols = _by_symbol(table, cells, priceless)
        own.pop(named[0] if "symbol" not in found else "", None)
    own = {name: own[name] for name in sorted(own) if any(cell is not None for cell in own[name])}
    at_close = at_end or stamp == "end"
    return Sheet(table._replace(columns=()), symbols, times, local, at_close, values, own)


def is_headed(names: Sequence[str]) -> bool:
    return not all(name.isdigit() or not name for name in names[1:] or names)


def columns_of(table: Table) -> dict[str, int]:
    """The position of each field, from the header or else from the first rows."""
    if not is_headed(table.names):
        return name_columns(_sample(table.columns), [*map(_first, table.columns)])
    found, keys = find_columns(table.names), [bare(name) for name in table.names]
    if twice := [name for name in PRICES if name in found and keys.count(keys[found[name]]) > 1]:
        raise InputError(table.place, f"has more than one {twice[0]} column; keep one")
    volumes = [at for at, key in enumerate(keys) if "vol" in key]
    if len(volumes) > 1 and found.keys() >= {"volume", "high", "low"}:
        found["volume"] = base_volume(_sample(table.columns), found, [found["volume"], *volumes])
    return found


def _first(column: Iterable[Any]) -> Any:
    return next(iter(column))


def _sample(columns: Sequence[Iterable[Any]]) -> list[list[float]]:
    heads = [[str(cell) for cell in islice(column, _SAMPLE_ROWS)] for column in columns]
    mark = decimal_mark(chain.from_iterable(heads)) or "."
    return [[(amount(cell, mark) or [math.nan])[0] for cell in head] for head in heads]


def _numbers(
    table: Table, found: dict[str, int], spelling: Spelling
) -> tuple[dict[str, "array[float]"], str | None]:
    """The bar's own numbers, and the one decimal mark that holds for the whole table."""
    cells = {name: table.columns[found[name]] for name in VALUES if name in found}
    if "split" in found:
        cells["split"] = [_ratio(cell) for cell in table.columns[found["split"]]]

    values = {}
    for name, column in cells.items():
        with suppress(TypeError, ValueError, OverflowError):  # Fast path: most columns are plain.
            values[name] = array("d", map(float, column))
    rest = chain.from_iterable(cells[name] for name in cells.keys() - values.keys())
    commas = (isinstance(cell, str) and "," in cell for cell in rest)
    mark = spelling.decimal or ("." if table.separator in (",", None) and not any(commas) else None)
    mark = mark or decimal_mark(chain.from_iterable(cells.values()))
    for name, column in cells.items():
        if mark != "." or name not in values:
            refuse_fractions(column if name in PRICES else (), table.at, spelling)
            numbers = read_numbers(column, name, mark, table.at, spelling.ask_decimal)
            values[name] = array("d", (math.nan if n is None else _bounded(n) for n in numbers))
    return dict.fromkeys((*VALUES, "split"), array("d", [math.nan]) * table.size) | values, mark


def _bounded(number: float) -> float:
    """A whole number may be too large for a float."""
    return math.inf if abs(number) > 1e308 else number


def _ratio(cell: object) -> object:
    found = _RATIO.fullmatch(cell) if isinstance(cell, str) else None
    return float(found[1]) / float(found[2]) if found else cell


def _stamps(table: Table, found: dict[str, int], stamp: str) -> Iterable[Any]:
    """The time of each row, joined from two columns where one has the day and one the hour."""
    days = table.columns[found[stamp]]
    if "clock" in found and (joined := with_clocks(days, table.columns[found["clock"]])):
        return joined
    first = plain(_first(days))
    is_serial = isinstance(first, int | float) and 10_000 <= first < 100_000
    return [str(day) for day in days] if is_serial else days


def _times(
    table: Table, cells: Any, priceless: set[int], spelling: Spelling
) -> tuple["array[float]", bytes]:
    if getattr(getattr(cells, "dtype", None), "kind", "") == "M" and not cells.hasnans:
        seconds = cells.to_numpy("datetime64[ms]").astype("int64") / 1000
        return array("d", seconds.tobytes()), bytes([_first(cells).tzinfo is None]) * table.size
    spared = {}
    if priceless:  # Such a row may be a footer, so it need not hold a time.
        cells = list(cells)
        for row in priceless:
            with suppress(InputError):
                [spared[row]] = read_times([cells[row]], str, spelling.dates)
            cells[row] = None
    times, local = array("d"), bytearray()
    for row, read in enumerate(read_times(cells, table.at, spelling.dates, spelling.ask_dates)):
        moment = read or spared.get(row)
        times.append(time := _seconds(moment))
        local.append(getattr(moment, "tzinfo", None) is None)
        if not _FIRST < time < _LAST and row not in priceless:
            problem = f"{str(next(islice(cells, row, None)))[:40]!r} is not a time"
            raise InputError(table.at(row), f"{problem}; write it as in 2024-01-31 09:30")
    return times, bytes(local)


def _seconds(moment: date | None) -> float:
    if isinstance(moment, datetime):
        return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds()
    return (moment - EPOCH.date()).total_seconds() if moment else math.nan


def _own(table: Table, at: int, mark: str | None) -> Sequence[Any]:
    """One of the user's columns, with None for what is no finite number, text or boolean."""
    column = table.columns[at]
    cells = typed(list(column), table.names[at], mark) if table.separator else map(plain, column)
    return [
        cell
        if isinstance(cell, str | int) or (type(cell) is float and math.isfinite(cell))
        else None
        for cell in cells
    ]


def _by_symbol(table: Table, cells: Iterable[Any], priceless: set[int]) -> dict[str, Sequence[int]]:
    rows: dict[str, array[int]] = {}
    symbol, written, blank = "", Counter[str](), None
    for row, cell in enumerate(map(plain, cells)):
        text = "" if cell is None else str(cell).strip()
        # These look like missing values, but are real tickers.
        if text and (tidy(text) or text in ("NA", "NAN", "NAT")):
            written[symbol := text] += 1
        elif row in priceless:
            continue
        elif blank is None:
            blank = row
        rows.setdefault(symbol, array("I")).append(row)
    # Merged cells hold a symbol once. Any other gap may be another instrument's row: pandas
    # reads the ticker NA as missing.
    merged = max(written.values(), default=1) == 1
    if blank is not None and written and ("" in rows or not merged):
        raise InputError(table.at(blank), "has no symbol, as other rows do; add it")
    for symbol, own in rows.items():
        if not symbol.isprintable():
            raise InputError(table.at(own[0]), "remove the control codes from the symbol")
    return dict(rows)


def usual_gap(times: Iterable[float]) -> float | None:
    """The commonest distance between neighbouring times, which is taken for a bar's length."""
    gaps = Counter(b - a for a, b in pairwise(sorted({time for time in times if time == time})))
    return min(gaps, key=lambda gap: (-gaps[gap], gap), default=None)
