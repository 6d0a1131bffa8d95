"""From sources of candles to clean bars for each symbol."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tradebrief.backtest.candles.cells import as_text, read_numbers, read_times
from tradebrief.backtest.candles.columns import PRICES, find_columns, plain
from tradebrief.backtest.candles.tables import Table, open_tables
from tradebrief.backtest.layout import Layout, span_of
from tradebrief.data.errors import InputError
from tradebrief.data.times import format_age, format_time
from tradebrief.desk.symbols import Symbols, symbol_key

Warn = Callable[[str], object]
Source = pd.DataFrame | str | os.PathLike[str]

_VALUES = [*PRICES, "volume"]
_ENDINGS = re.compile(r"(\.(csv|tsv|txt|json|parquet|pq|feather|arrow|gz|zip))+$", re.IGNORECASE)
_AFTER_SYMBOL = re.compile(r"[-_ ,]+(\(?\d|([mhd]\d+|d|daily|hourly)(?![a-z])).*", re.IGNORECASE)


@dataclass(frozen=True)
class Candles:
    """One symbol's bars, oldest first. The index is the time at which each closed, in UTC."""

    symbol: str
    bars: pd.DataFrame
    span: pd.Timedelta


def read_candles(
    sources: Iterable[tuple[str | None, Source]], layout: Layout, warn: Warn
) -> list[Candles]:
    """Read each source, under the symbol given with it if any, and join the parts of a symbol."""
    parts: dict[str, tuple[str, list[pd.DataFrame]]] = {}
    for given, source in sources:
        found = [pair for table in open_tables(source) for pair in _read(table, layout, warn)]
        for symbol, rows in _named(found, given, source):
            parts.setdefault(symbol_key(symbol), (symbol, []))[1].append(rows)
    return [_join(symbol, rows, layout, warn) for symbol, rows in parts.values()]


def _named(
    found: list[tuple[str, pd.DataFrame]], given: str | None, source: Source
) -> list[tuple[str, pd.DataFrame]]:
    name = "DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)
    if not found:
        raise InputError(name, "holds no row with all four prices; give at least two candles")
    if len(found) > 1:
        chosen = given and Symbols([symbol for symbol, _ in found]).require(given, name)
        return [(symbol, rows) for symbol, rows in found if not chosen or symbol == chosen]
    symbol = given or found[0][0]
    if not symbol and not isinstance(source, pd.DataFrame) and source != "-":
        stem = _ENDINGS.sub("", Path(name).name)
        symbol = _AFTER_SYMBOL.sub("", stem).replace("_", "-").upper()
    if not symbol:
        raise InputError(name, "names no symbol; give one with --symbol, or add a symbol column")
    return [(symbol, found[0][1])]


def _read(table: Table, layout: Layout, warn: Warn) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each symbol in a table. The symbol is empty where the table names none."""
    columns = find_columns(table.cells.columns)
    stamp = "time" if "time" in columns or "end" not in columns else "end"
    if missing := [field for field in (stamp, *PRICES) if field not in columns]:
        has = ", ".join(map(str, table.cells.columns[:20]))
        raise InputError(table.name, f"has no {missing[0]} column; add one. It has: {has}")
    names = [plain(name) for name in table.cells.columns]
    if twice := [field for field in PRICES if names.count(names[columns[field]]) > 1]:
        raise InputError(table.name, f"has more than one {twice[0]} column; keep one")
    cells = pd.DataFrame({field: table.cells.iloc[:, at] for field, at in columns.items()})
    rows = read_numbers(cells.filter(_VALUES), table, layout.decimal).reindex(columns=_VALUES)
    lacking = rows[list(PRICES)].isna().any(axis=1)
    if lacking.any():
        place = table.place(lacking.idxmax())
        warn(f"{place}: left out for lack of a price ({lacking.sum()} such in all)")
    rows, cells = rows[~lacking], cells[~lacking]
    if rows.empty:
        return
    rows = _checked(rows, table, warn).join(read_times(_stamps(cells, stamp), table, layout.dates))
    rows["closed"] = stamp == "end" or layout.stamped == "close"
    rows["source"] = table.place("")
    if "symbol" in cells and not table.symbol:
        symbols = as_text(cells["symbol"])
        symbols = symbols.mask(symbols.eq("")).ffill().fillna("")  # Merged cells hold it once.
    else:
        symbols = pd.Series(table.symbol or "", rows.index)
    if symbols.iloc[0] == "" and symbols.iloc[-1] != "":
        raise InputError(table.place(rows.index[0]), "has no symbol, as later rows do; add it")
    for symbol, own in rows.groupby(symbols, sort=False):
        if not str(symbol).isprintable():
            raise InputError(table.place(own.index[0]), "remove the control codes from the symbol")
        yield str(symbol), _in_zone(own, table, layout.zone)


def _stamps(cells: pd.DataFrame, stamp: str) -> pd.Series:
    """The time of each row, joined from two columns where one has the day and one the hour."""
    if "clock" in cells:
        day, clock = as_text(cells[stamp]), as_text(cells["clock"])
        if clock.str.fullmatch(r"\d\d?:\d\d.*|\d{6}").any():
            return day.str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + clock
    return cells[stamp]


def _checked(rows: pd.DataFrame, table: Table, warn: Warn) -> pd.DataFrame:
    prices = rows[list(PRICES)]
    top, bottom = prices.max(axis=1), prices.min(axis=1)
    outside = (rows["high"] < top) | (rows["low"] > bottom)
    faults = {
        "prices must be above zero and finite; correct the row": (bottom <= 0) | (top > 1e100),
        "the volume must be finite and not below zero; correct it": (rows["volume"] < 0)
        | (rows["volume"] > 1e100),
        "the high is below the low; correct the row or the header": rows["high"] < rows["low"],
        # A few such rows are a vendor's rounding. Many mean that the columns are in another order.
        "the open or close is outside the high and low, as in many rows; "
        "add a header that names the columns": outside & (outside.sum() > 1 + len(rows) / 5),
    }
    for problem, wrong in faults.items():
        if wrong.any():
            raise InputError(table.place(wrong.idxmax()), problem)
    if outside.any():
        place = table.place(outside.idxmax())
        warn(f"{place}: high and low widened to the open and close ({outside.sum()} such in all)")
    return rows.assign(high=top, low=bottom)


def _in_zone(rows: pd.DataFrame, table: Table, zone: str | None) -> pd.DataFrame:
    if zone is None or not rows["local"].any():
        return rows
    # The hour that repeats in autumn can be told apart only by the order of the rows.
    rows = rows.iloc[::-1] if rows["time"].iloc[0] > rows["time"].iloc[-1] else rows
    wall = rows["time"][rows["local"]].dt.tz_localize(None)
    summer = ~wall.duplicated().to_numpy()
    moved = wall.dt.tz_localize(ZoneInfo(zone), ambiguous=summer, nonexistent="NaT")
    if moved.isna().any():
        row = moved.isna().idxmax()
        raise InputError(table.place(row), f"clocks in {zone} skip {wall[row]}; check --zone")
    return rows.assign(time=rows["time"].mask(rows["local"], moved.dt.tz_convert("UTC")))


def _after(times: pd.Series, span: pd.Timedelta, zone: str | None) -> pd.Series:
    """When candles that open at `times` have closed. A day has 25 hours when summer time ends."""
    ends = times + span
    if zone is None or span < pd.Timedelta(days=1):
        return ends
    opened, ended = (t.dt.tz_convert(ZoneInfo(zone)).dt.tz_localize(None) for t in (times, ends))
    closes: pd.Series = ends + (span - (ended - opened)).clip(lower=pd.Timedelta(0))
    return closes


def _join(symbol: str, parts: list[pd.DataFrame], layout: Layout, warn: Warn) -> Candles:
    rows = pd.concat(parts).drop_duplicates(["time", *_VALUES]).sort_values("time", kind="stable")

    def place(position: int) -> str:
        return f"{rows['source'].iloc[position]}{rows.index[position]}"

    gaps = rows["time"].diff().iloc[1:]
    if (same := np.flatnonzero(gaps == pd.Timedelta(0))).size:
        at = format_time(rows["time"].iloc[same[0]])
        problem = f"{symbol} has another candle for {at} at {place(same[0])}; keep one"
        raise InputError(place(same[0] + 1), problem)
    if layout.bar is None and gaps.empty:
        raise InputError(place(0), f"{symbol} has one candle; give its length with --bar")
    span = pd.Timedelta(span_of(layout.bar, "bar") if layout.bar else gaps.mode().iloc[0])
    if not layout.bar and span >= pd.Timedelta(days=28):
        raise InputError(place(1), "the candles are a month apart; give weekly or shorter ones")
    if len(gaps) > 1 and gaps.iloc[-1] < span * 0.8:  # As Yahoo adds the latest quote.
        warn(f"{place(-1)}: left out, as it starts within the {format_age(span)} candle before it")
        rows, gaps = rows.iloc[:-1], gaps.iloc[:-1]
    # Summer time and holidays shorten a gap a little; half a bar means another length.
    if (near := np.flatnonzero(gaps <= span / 2)).size:
        raise InputError(
            place(near[0] + 1),
            f"is {format_age(gaps.iloc[near[0]])} after the candle before it, but {symbol} has "
            f"{format_age(span)} candles; remove it, or give their length with --bar",
        )
    closes = rows["time"].where(rows["closed"], _after(rows["time"], span, layout.zone))
    return Candles(symbol, rows[_VALUES].set_axis(pd.DatetimeIndex(closes).as_unit("s")), span)
