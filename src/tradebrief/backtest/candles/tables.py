"""Opening a source of candles as a table with named columns and numbered rows."""

import csv
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tradebrief.backtest.candles.columns import find_columns, names_prices, plain
from tradebrief.data.errors import InputError, import_extra
from tradebrief.data.files import MAX_BYTES, decode, parse_json, place_of, read_text

_TITLE_LINES = 100
_MOST_COLUMNS = 20_000
_SEPARATORS = "\t;|, "
_CLOCK = re.compile(r"\d\d?:\d\d")
_STARTS_AS_TIME = re.compile(r"\d{5}|\d+[-/.]\d+[-/.]\d")
_NUMBER = re.compile(r"\d[\d.,' ]*(e[-+]?\d+)?", re.IGNORECASE)
_OHLC = ["open", "high", "low", "close"]


@dataclass(frozen=True)
class Table:
    """Cells as their source holds them. The index is each row's number in the source."""

    cells: pd.DataFrame
    name: str
    unit: str = "row"
    separator: str | None = None
    symbol: str | None = None
    """The symbol that the header gives these columns."""

    def place(self, row: object) -> str:
        return f"{self.name}, {self.unit} {row}"


def open_tables(source: pd.DataFrame | str | os.PathLike[str]) -> list[Table]:
    """One table, or one for each symbol where symbols stand side by side."""
    if isinstance(source, pd.DataFrame):
        return list(_from_frame(source, "DataFrame"))
    if not isinstance(source, str | os.PathLike):
        raise InputError("candles", f"give a file or a DataFrame, not a {type(source).__name__}")
    name = place_of(source)
    magic = b""
    if Path(source).is_file():
        with Path(source).open("rb") as file:
            magic = file.read(4)
    if magic in (b"PAR1", b"ARRO", b"FEA1"):
        return list(_from_frame(_read_arrow(name, magic), name))
    text = _unzip(name) if magic == b"PK\x03\x04" else read_text(source)
    if re.match(r"\s*\[\s*[\[{]", text):
        return [_from_json(text, name)]
    if re.match(r'\s*\{\s*"', text):
        raise InputError(name, "is a JSON object or JSON Lines; give one JSON list of candles")
    return list(_from_csv(text, name))


def _read_arrow(path: str, magic: bytes) -> pd.DataFrame:
    arrow = import_extra("pyarrow", "candles")
    try:
        return pd.read_parquet(path) if magic == b"PAR1" else pd.read_feather(path)
    except (arrow.ArrowException, OSError) as error:
        raise InputError(path, f"is damaged ({error}); save it again") from None


def _unzip(path: str) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) != 1 or members[0].file_size > MAX_BYTES:
                raise InputError(path, "is a workbook or a large archive; give its CSV files")
            return decode(archive.read(members[0]), path)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(path, f"cannot be unpacked ({error}); give its CSV file") from None


def _from_frame(frame: pd.DataFrame, name: str) -> Iterator[Table]:
    if frame.columns.nlevels == 2:
        level = int(names_prices(frame.columns.get_level_values(0)))
        for symbol in frame.columns.get_level_values(level).unique():
            if symbol:
                part = frame.loc[:, frame.columns.get_level_values(level).isin([symbol, ""])]
                yield Table(_numbered(part.droplevel(level, axis=1)), name, symbol=str(symbol))
    else:
        yield Table(_numbered(frame), name)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its index among the columns, and its rows counted from 1."""
    if len(frame) and all(isinstance(label, int) for label in frame.columns):
        frame = frame.set_axis(_unnamed([str(cell) for cell in frame.iloc[0]]), axis=1)
    elif not isinstance(frame.index, pd.RangeIndex) and (
        any(frame.index.names) or "time" not in find_columns(frame.columns)
    ):
        frame = frame.reset_index(allow_duplicates=True)
    return frame.set_axis(range(1, len(frame) + 1))


def _from_json(text: str, name: str) -> Table:
    rows = parse_json(text, name)
    if len({type(row) for row in rows}) > 1:
        raise InputError(name, "give a list of candles, all of them lists or all of them objects")
    return Table(_numbered(pd.DataFrame(rows)), name)


def _unnamed(row: list[str]) -> list[str]:
    """Names for the columns of a file without a header, in the order that exchanges use."""
    if len(row) > 1 and _CLOCK.match(row[1]):
        names = ["date", "time", *_OHLC, "volume"]  # MetaTrader
    elif len(row) == 8:
        names = ["time", *_OHLC, "vwap", "volume"]  # Kraken's API
    else:
        names = ["time", *_OHLC, "volume"]  # Binance, Kraken's downloads, ccxt, freqtrade
    return (names + ["unused"] * len(row))[: len(row)]


def _from_csv(text: str, name: str) -> Iterator[Table]:
    separator, head, start = _find_start(text, name)
    headed = names_prices(head[start])
    names = head[start] if headed else _unnamed(head[start])
    symbols, start = _symbol_row(head, start) if headed else ([], start)
    cells = _split(text, separator, start, len(names), name)
    if headed:  # Files that were joined repeat their header.
        cells = cells[cells[1].ne(names[1])]
    if not symbols:
        yield Table(cells.set_axis(names, axis=1), name, "line", separator)
    for symbol in dict.fromkeys(filter(None, symbols[1:])):
        own = [i for i, above in enumerate(symbols[: len(names)]) if i and above == symbol]
        part = cells[[0, *own]].set_axis(["date", *(names[i] for i in own)], axis=1)
        yield Table(part, name, "line", separator, symbol)


def _find_start(text: str, name: str) -> tuple[str, list[list[str]], int]:
    """The separator, the first rows, and which of them is the header or else the first candle."""
    lines = [line[:100_000] for line in text[:1_000_000].split("\n")[:_TITLE_LINES]]
    heads = {
        mark: [
            [cell.strip() for cell in row]
            for line in lines
            for row in csv.reader([line], delimiter=mark, skipinitialspace=True)
        ]
        for mark in _SEPARATORS
    }
    for starts in (_is_header, _is_candle):
        for mark, head in heads.items():
            for number, row in enumerate(head):
                if starts(row):
                    return mark, head, number
    raise InputError(name, "holds no candles; expected the columns time, open, high, low, close")


def _is_header(row: list[str]) -> bool:
    return len(find_columns(row).keys() & set(_OHLC)) >= 3


def _is_candle(row: list[str]) -> bool:
    numbers = len(row) >= 5 and all(map(_NUMBER.fullmatch, row[2:5]))
    return numbers and bool(_STARTS_AS_TIME.match(row[0]))


def _symbol_row(head: list[list[str]], header: int) -> tuple[list[str], int]:
    """The row of symbols that yfinance puts beside the header, if any, and where data starts."""

    def names_index(number: int) -> bool:
        row = head[number] if number < len(head) else []
        return bool(row and plain(row[0]).startswith("date") and not any(row[1:]))

    for beside, after in ((header - 1, header + 1), (header + 1, header + 2)):
        row = head[beside] if 0 <= beside < len(head) else []
        labelled = len(row) == len(head[header]) and plain(row[0]) == "ticker" and all(row)
        if row and (labelled or names_index(after)):
            return row, after + names_index(after)
    return [], header + 1


def _split(text: str, separator: str, start: int, width: int, name: str) -> pd.DataFrame:
    """The rows from line `start` on as text, without the blank ones."""
    body = "".join(text.split("\n", start)[start:])
    widest = max(width, 1 + max(line.count(separator) for line in body.split("\n")))
    if widest > _MOST_COLUMNS or widest * body.count("\n") > MAX_BYTES:
        raise InputError(name, f"a row has {widest} cells, which is past the limit; remove it")
    try:
        cells = pd.read_csv(
            io.StringIO("\n" + body),
            sep=separator,
            names=range(widest),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError:
        raise InputError(name, "a quote is opened and never closed; remove it") from None
    cells = cells.set_axis(cells.index + start).fillna("").apply(lambda column: column.str.strip())
    filled = cells.ne("")
    if (spilled := filled.iloc[:, width:].any(axis=1)).any():
        problem = f"has more than {width} cells; quote the values that hold {separator!r}"
        raise InputError(f"{name}, line {spilled.idxmax()}", problem)
    return pd.DataFrame(cells[filled.any(axis=1)].iloc[:, :width])
