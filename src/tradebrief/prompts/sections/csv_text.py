"""Reading CSV text as exchanges, scripts and spreadsheets write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from tradebrief.data.errors import InputError

_DELIMITERS = ("\t", ";", ",", "|")
_DECLARED = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)
_FENCED = re.compile(r"\s*+```\w*\r?\n(.*\n)```\s*", re.DOTALL)
_JSON = re.compile(r'\s*+(?:\[\s*+[{\[]|\{\s*+")')
_SAMPLE_ROWS = 50
_MISSING = frozenset(("", "nan", "null", "none", "n/a", "#n/a", "<na>", "nat"))
_TICKERS = frozenset(("NAN", "NAT", "INF"))
_SPACES = re.compile("(?<=\\d)[ '\u00a0\u202f](?=\\d{3}(?!\\d))")
_WHOLE = r"[-+]?(?:0|[1-9]\d{0,30}|[1-9]\d{0,2}(?:%s\d{3}){1,9})"
_POINT = re.compile(rf"(?:{_WHOLE % ','}(?:\.\d*)?|[-+]?\.\d+)(?:e[-+]?\d+)?|[-+]?inf", re.I | re.A)
_COMMA = re.compile(_WHOLE % r"\." + r"(?:,\d+)?(?:e[-+]?\d+)?", re.I | re.A)


def read_csv(text: str, place: str) -> tuple[list[str], list[list[Any]]]:
    """The column names and rows. Numbers become numbers, and any other cell stays as written."""
    text = text.removeprefix("\ufeff")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    if _JSON.match(text):
        raise InputError(place, "this is JSON, and text is read as CSV; parse it first")
    declared = _DECLARED.match(text)
    try:
        delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda d: _shape(text, d))
        lines = _lines(text, delimiter)[bool(declared) :]
    except csv.Error as error:
        raise InputError(place, f"not valid CSV: {error}; check its quotes") from None
    if not lines:
        return [], []
    if len(lines) == 1 and re.search(r"\.[ct]sv(\.gz)?$", text.strip(), re.IGNORECASE):
        raise InputError(place, "this looks like a file's name; give its text or a pathlib.Path")
    names, rows = _under_header(lines, place)
    columns = list(zip(*rows, strict=True))
    comma = _decimal_comma(columns, delimiter)
    read = [_read_column(column, comma) for column in columns]
    return names, [list(row) for row in zip(*read, strict=True)]


def _lines(text: str, delimiter: str, most: int | None = None) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    source = io.StringIO(text, newline=None)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=most is None)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return list(islice(((line, row) for line, row in rows if any(row)), most))


def _shape(text: str, delimiter: str) -> int:
    """How many of the first rows the delimiter splits to one width."""
    widths = Counter(len(row) for _, row in _lines(text[:100_000], delimiter, _SAMPLE_ROWS))
    split = max((rows for width, rows in widths.items() if width > 1), default=0)
    # A lone column of decimal commas splits its rows but not its header.
    return split if split > 1 or widths.total() <= 2 * split else 0


def _under_header(
    lines: Sequence[tuple[int, list[str]]], place: str
) -> tuple[list[str], list[list[str]]]:
    """Skip title rows, which fill only their first cell, and square the rows under the header."""
    wide = (
        n for n, (_, row) in enumerate(lines[:_SAMPLE_ROWS]) if any(row[1:]) and row[0][:1] != "#"
    )
    start = next(wide, 0)
    if start and lines[start][1][0][:1].isdigit():  # That is data, so the header came before it.
        start -= 1
    names = lines[start][1]
    rows = [(line, row) for line, row in lines[start + 1 :] if row != names]
    for line, row in rows:
        if any(row[len(names) :]):
            problem = f"line {line} has {len(row)} cells under {len(names)} column names"
            raise InputError(place, f"{problem}; quote cells that hold the delimiter")
    square = [row + [""] * (len(names) - len(row)) for _, row in rows]
    used = [n for n, name in enumerate(names) if name or any(row[n] for row in square)]
    return [names[n] for n in used], [[row[n] for n in used] for row in square]


def _tidy(cell: str) -> str:
    return _SPACES.sub("", cell.replace("\u2212", "-"))


def _decimal_comma(columns: Sequence[Sequence[str]], delimiter: str) -> bool | None:
    """Whether the file writes 1,5 for 1.5; None if nothing in it settles that."""
    votes = set()
    for column in columns:
        cells = [_tidy(cell) for cell in column if cell.lower() not in _MISSING]
        point, comma = (all(map(pattern.fullmatch, cells)) for pattern in (_POINT, _COMMA))
        if point != comma:
            votes.add(comma)
    if len(votes) == 1:
        return votes.pop()
    return False if delimiter == "," else None


def _read_column(column: Sequence[str], comma: bool | None) -> list[Any]:
    """A column of numbers if all its cells are, read one way only. Otherwise the text as it is."""
    if _TICKERS.issuperset(filter(None, column)):  # With no number beside them, they are names.
        return [cell or None for cell in column]
    cells = [None if cell.lower() in _MISSING else _tidy(cell) for cell in column]
    readings = {
        style: [cell and _number(cell.replace(group, "").replace(point, ".")) for cell in cells]
        for style, pattern, group, point in ((False, _POINT, ",", "."), (True, _COMMA, ".", ","))
        if all(pattern.fullmatch(cell) for cell in cells if cell)
    }
    if len(readings) == 2 and readings[False] != readings[True]:
        readings = {} if comma is None else {comma: readings[comma]}
    if readings:
        return next(iter(readings.values()))
    truth = {"true": True, "false": False}
    if all(cell.lower() in truth for cell in cells if cell):
        return [cell and truth[cell.lower()] for cell in cells]
    return [cell or None for cell in column]


def _number(text: str) -> float:
    return int(text) if text.lstrip("+-").isdigit() else float(text)
