"""From sources of candles to clean bars for each symbol."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradebrief.backtest.layout import Layout
from tradebrief.data.cells import Spelling
from tradebrief.data.errors import InputError
from tradebrief.data.files import place_of
from tradebrief.data.times import format_time
from tradebrief.desk.bars.columns import PRICES, VALUES
from tradebrief.desk.bars.days import Days
from tradebrief.desk.bars.file_names import Named, symbol_in
from tradebrief.desk.bars.history import DAY, Floats, History, Seconds, Warn, checked, priced
from tradebrief.desk.bars.sheets import Sheet, read_sheets
from tradebrief.desk.bars.spans import length, moment_of, span_of
from tradebrief.desk.bars.splits import Split, declared
from tradebrief.desk.symbols import Symbols, symbol_key

Source = pd.DataFrame | str | os.PathLike[str]

_ASK_DATES = "say which with --dates dmy or --dates mdy"
_ASK_DECIMAL = "name the decimal mark with --decimal . or --decimal ,"


@dataclass(frozen=True)
class Candles:
    symbol: str
    bars: History
    splits: Sequence[Split]
    whole_from: float
    """From this epoch second on, no candle was skipped.

    Minus infinity if none was. Plus infinity, which forces a whole read, if the skipped ones
    could show that the candles have another length.
    """


class Skipped(NamedTuple):
    """What is known of one symbol's candles that were not read."""

    until: float
    """Every candle from this epoch second to the end was read."""
    step: int
    """The milliseconds from the first candle to each are a multiple of this."""


class Tail(NamedTuple):
    """A long file without most of its old rows."""

    sheet: Sheet
    skipped: dict[str, Skipped]


class _Part(NamedTuple):
    """One symbol's rows with prices in one sheet."""

    sheet: Sheet
    rows: NDArray[Any]
    times: Seconds
    values: dict[str, Floats]
    splits: tuple[Seconds, Floats]
    skipped: Skipped | None = None

    def at(self, row: int) -> str:
        return self.sheet.table.at(self.rows[row])


def read_candles(
    sources: Iterable[tuple[str | None, Source | Tail]], layout: Layout, warn: Warn
) -> list[Candles]:
    """Read each source, under the symbol given with it if any, and join the parts of a symbol."""
    parts: dict[str, tuple[Named, list[_Part]]] = {}
    for given, source in sources:
        for named, part in _named(given, source, layout, warn):
            first, others = parts.setdefault(symbol_key(named.symbol), (named, []))
            if first.rest and named.rest and first.rest != named.rest:
                problem = f"may or may not be the same instrument as {others[0].sheet.table.place}"
                raise InputError(part.sheet.table.place, f"{problem}; name each with --symbol")
            others.append(part)
    return [_join(named.symbol, own, layout, warn) for named, own in parts.values()]


def spelling_of(layout: Layout) -> Spelling:
    return Spelling(layout.dates, layout.decimal, _ASK_DATES, _ASK_DECIMAL)


def _read(source: Source | Tail, layout: Layout) -> tuple[str, list[Sheet], dict[str, Skipped]]:
    if isinstance(source, Tail):
        return source.sheet.table.place, [source.sheet], source.skipped
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError("candles", f"give a file or a DataFrame, not a {type(source).__name__}")
    name = "DataFrame" if isinstance(source, pd.DataFrame) else place_of(source)
    data = Path(source) if isinstance(source, str) else source
    # Reading every sheet first lets go of the file's cells before the numbers are copied.
    return name, list(read_sheets(data, name, spelling_of(layout))), {}


def _named(
    given: str | None, source: Source | Tail, layout: Layout, warn: Warn
) -> list[tuple[Named, _Part]]:
    name, sheets, skipped = _read(source, layout)
    parts = (pair for sheet in sheets for pair in _parts(sheet, layout, warn))
    found = [(symbol, part._replace(skipped=skipped.get(symbol))) for symbol, part in parts]
    if not found:
        problem = "holds no candles: no row with all four prices under time, open, high, low, close"
        raise InputError(name, problem)
    if len(symbols := {symbol for symbol, _ in found}) > 1:
        chosen = given and Symbols(symbols).require(given, name)
        return [(Named(symbol), part) for symbol, part in found if not chosen or symbol == chosen]
    if len(found) > 1 and not found[0][0]:
        raise InputError(name, "holds several tables of candles; give each its own file")
    named = Named(given or found[0][0])
    if not named.symbol and not isinstance(source, pd.DataFrame) and source != "-":
        named = symbol_in(name, found[0][1].sheet.times)
    if not named.symbol:
        raise InputError(name, "names no symbol; give one with --symbol, or add a symbol column")
    return [(named, part) for _, part in found]


def _parts(sheet: Sheet, layout: Layout, warn: Warn) -> Iterator[tuple[str, _Part]]:
    """Each symbol's rows. Columns move here one at a time, so that they are not all held twice."""
    parts = dict(_places(sheet, layout.zone, warn))
    for name in VALUES:
        column = np.frombuffer(sheet.values.pop(name))
        for part in parts.values():
            part.values[name] = column[part.rows]
    for symbol, part in parts.items():
        part.values.update(checked(part.values, part.at, warn))
        yield symbol, part


def _places(sheet: Sheet, zone: str | None, warn: Warn) -> Iterator[tuple[str, _Part]]:
    prices = {name: np.frombuffer(sheet.values[name]) for name in PRICES}
    times, ratios = np.frombuffer(sheet.times), np.frombuffer(sheet.values.pop("split"))
    whole = np.zeros(sheet.table.size, bool)
    whole[priced(prices, sheet.table.at, warn)] = True
    for symbol, places in sheet.symbols.items():
        every = np.fromiter(places, np.int32, len(places))
        if not (rows := every[whole[every]]).size:
            continue
        if times[rows[0]] > times[rows[-1]]:
            rows = rows[::-1]
        # A split may be declared on a day without prices.
        marked = every[(ratios[every] > 0) & ~np.isnan(times[every])]
        splits = _in_utc(sheet, marked, zone), ratios[marked]
        yield symbol, _Part(sheet, rows, _in_utc(sheet, rows, zone), {}, splits)


def _in_utc(sheet: Sheet, rows: NDArray[Any], zone: str | None) -> Seconds:
    times: Seconds = np.frombuffer(sheet.times)[rows].astype(np.int64)
    local = np.frombuffer(sheet.local, bool)[rows]
    if zone is None or not local.any():
        return times
    wall = pd.DatetimeIndex(times[local].astype("M8[s]"))
    # The hour that repeats in autumn can be told apart only by the order of the rows.
    moved = wall.tz_localize(ZoneInfo(zone), ambiguous=~wall.duplicated(), nonexistent="NaT")
    if moved.hasnans:
        at = int(moved.isna().argmax())
        problem = f"clocks in {zone} skip {wall[at]}; check --zone"
        raise InputError(sheet.table.at(rows[local][at]), problem)
    times[local] = moved.to_numpy("M8[s]").astype(np.int64)
    return times


def _join(symbol: str, parts: list[_Part], layout: Layout, warn: Warn) -> Candles:
    times = np.concatenate([part.times for part in parts])
    values = {name: np.concatenate([part.values.pop(name) for part in parts]) for name in VALUES}
    order, span = _in_order(symbol, parts, times, values, layout, warn)
    at_close = [part.sheet.at_close or layout.stamped == "close" for part in parts]
    closed = np.repeat(at_close, [len(part.rows) for part in parts])[order]
    times, values = times[order], {name: values.pop(name)[order] for name in VALUES}
    opens = times - span * closed
    closes = np.where(closed, times, Days(layout.zone, layout.calendar).closes(opens, span))
    names = dict.fromkeys(name for part in parts for name in part.sheet.own)
    own = {name: np.concatenate([_own(part, name) for part in parts])[order] for name in names}
    bars = History(span, opens, closes, values, own)
    splits = [
        split
        for part, late in zip(parts, at_close, strict=True)
        for split in declared(part.splits[0] - span * late, part.splits[1], bars)
    ]
    skipped = [part.skipped for part in parts if part.skipped]
    whole_from = max((each.until + span for each in skipped), default=-math.inf)
    # The length was guessed from the rows that were read. It holds if the rest lie on its grid.
    if skipped and not layout.bar:
        step = math.gcd(np.gcd.reduce(np.diff(times)) * 1000, *(each.step for each in skipped))
        whole_from = math.inf if step % (span * 1000) else whole_from
    return Candles(symbol, bars, splits, whole_from)


def _own(part: _Part, name: str) -> NDArray[Any]:
    cells = part.sheet.own.get(name)
    return np.array(cells, object)[part.rows] if cells else np.full(len(part.rows), None)


def _in_order(
    symbol: str,
    parts: list[_Part],
    times: Seconds,
    values: dict[str, Floats],
    layout: Layout,
    warn: Warn,
) -> tuple[NDArray[Any], int]:
    """The places of the candles in time order, each once, and their length."""

    def place(position: int) -> str:
        row = int(order[position])
        for part in parts:
            if row < len(part.rows):
                break
            row -= len(part.rows)
        return part.at(row)

    order = np.argsort(times, kind="stable")
    again = np.flatnonzero(np.diff(times[order]) == 0)
    for column in values.values():
        one, other = (np.nan_to_num(column[order[again + step]], nan=-1) for step in (0, 1))
        if (differs := again[one != other]).size:
            at = format_time(moment_of(times[order[differs[0]]]))
            problem = f"{symbol} has another candle for {at} at {place(differs[0])}; keep one"
            raise InputError(place(differs[0] + 1), problem)
    order = np.delete(order, again + 1)
    gaps = np.diff(times[order])
    if layout.bar is None and not gaps.size:
        raise InputError(place(0), f"{symbol} has one candle; give its length with --bar")
    lengths, counts = np.unique(gaps, return_counts=True)
    span = span_of(layout.bar, "bar") if layout.bar else int(lengths[counts.argmax()])
    if not layout.bar and span >= 28 * DAY:
        raise InputError(place(1), "the candles are a month apart; give weekly or shorter ones")
    if len(gaps) > 1 and gaps[-1] < span * 0.8:  # Yahoo appends the latest quote as a partial row.
        warn(f"{place(-1)}: left out, as it starts within the {length(span)} candle before it")
        order, gaps = order[:-1], gaps[:-1]
    # Summer time and holidays shorten a gap a little; half a bar means another length.
    if (near := np.flatnonzero(gaps <= span / 2)).size:
        raise InputError(
            place(near[0] + 1),
            f"is {length(gaps[near[0]])} after the candle before it, but {symbol} has "
            f"{length(span)} candles; remove it, or give their length with --bar",
        )
    return order, span
