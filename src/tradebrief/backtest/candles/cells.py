"""Numbers and dates as spreadsheets write them. Where two readings are possible, we ask."""

import re
from datetime import UTC, datetime, timedelta

import pandas as pd

from tradebrief.backtest.candles.tables import Table
from tradebrief.data.errors import InputError
from tradebrief.data.times import read_time

_MISSING = ("", "-", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "nat")
_DRESSING = "[$€£¥₹' \u2019]"
_MULTIPLES = {"k": "e3", "m": "e6", "b": "e9"}

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:ST|ND|RD|TH|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:])"
_NAMED = (
    re.compile(rf"{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}"),
    re.compile(rf"{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}"),
)
_NUMERIC = re.compile(rf"(?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)(?P=mark){_YEAR}")
_CLOCK = re.compile(r"(?:,? +|T)(\d\d?)((?::\d\d){1,2}(?:\.\d+)?) ?([AP]M)?(?: ?(?:GMT|UTC)\b)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d) ?([0-2]\d[0-5]\d(?:[0-5]\d)?)")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ZONED = r"^\d{9,10}(?:\.\d+)?$|^1\d{12,18}(?:\.\d+)?$|(?:Z|UTC|GMT)$|:\d\d.*[+-]\d\d(?::?\d\d)?$"


def as_text(column: pd.Series) -> pd.Series:
    """A column as stripped text, with every spelling of a missing value made empty."""
    text = column.astype(str).fillna("").str.strip()
    if text.str.contains("[^ -~]").any():  # Wide digits and no-break spaces.
        text = text.str.normalize("NFKC")
    return text.mask(text.str.lower().isin(_MISSING), "")


def read_numbers(cells: pd.DataFrame, table: Table, decimal: str | None) -> pd.DataFrame:
    """Floats, with NaN for what is missing. One decimal mark holds for the whole table."""
    texts = {
        name: as_text(cells[name]).str.replace(_DRESSING, "", regex=True).str.lower()
        for name in cells
        if not pd.api.types.is_numeric_dtype(cells[name])
    }
    mark = decimal or (_decimal_mark(pd.concat(texts.values()), table) if texts else ".")
    group = "," if mark == "." else "."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+)"
    number = rf"[-+]?{whole}(?:\d[{mark}]?|[{mark}]\d+)?(?:e[-+]?\d+|[kmb])?"
    numbers = {name: cells[name].astype(float) for name in cells if name not in texts}
    for name, text in texts.items():
        wrong = text.ne("") & ~(text.str.fullmatch(number) & text.str.match(r"[-+]?[.,]?\d"))
        if wrong.any():
            row = wrong.idxmax()
            problem = f"the {name} {str(cells[name][wrong].iloc[0])[:40]!r} is not a number"
            raise InputError(table.place(row), f"{problem}; write it as in 1234{mark}5")
        for old, new in {group: "", mark: ".", **_MULTIPLES}.items():
            text = text.str.replace(old, new, regex=False)
        numbers[name] = text.mask(text.eq(""), "nan").astype(float)
    return pd.DataFrame(numbers)


def _decimal_mark(text: pd.Series, table: Table) -> str:
    """The mark that most numbers prove. `1,234` proves nothing; `0,123` and `1.234,5` do."""
    marked = text[text.str.contains("[.,]")]
    unsure = marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}[kmb]?")
    sure = marked[~unsure]
    if len(sure):
        commas = sure.str.contains(r"^[^,]*,[^.,]*$|\..*\.")
        return "," if commas.mean() > 0.5 else "."
    if marked.empty or (table.separator in (",", None) and not marked.str.contains(",").any()):
        return "."
    raise InputError(
        table.place(marked.index[0]),
        f"the mark in {marked.iloc[0]!r} could set off decimals or thousands; "
        "name the decimal mark with --decimal . or --decimal ,",
    )


def read_times(column: pd.Series, table: Table, dates: str | None) -> pd.DataFrame:
    """The column `time` in UTC, and `local`: whether it named no zone and was taken as UTC."""
    if pd.api.types.is_datetime64_any_dtype(column) and column.notna().all():
        times, local = pd.to_datetime(column, utc=True), column.dt.tz is None
        return pd.DataFrame({"time": times.dt.round("s").dt.as_unit("s"), "local": local})
    if pd.api.types.is_float_dtype(column):
        column = column.map("{:f}".format).str.removesuffix(".000000")
    text = as_text(column).str.upper()
    day_first = _day_first(text, table, dates)
    moments = []
    for row, value in zip(text.index, text.tolist(), strict=True):
        try:
            moment = read_time(_year_first(value, day_first))
        except InputError:
            moment = None
        if moment is None or not 1800 < moment.year < 2200:
            problem = f"{str(column[row])[:40]!r} is not a time; write it as in 2024-01-31 09:30"
            raise InputError(table.place(row), problem)
        moments.append(round(moment.timestamp()))
    times = pd.to_datetime(pd.Series(moments, text.index, dtype="int64"), unit="s", utc=True)
    return pd.DataFrame({"time": times.dt.as_unit("s"), "local": ~text.str.contains(_ZONED)})


def _day_first(text: pd.Series, table: Table, dates: str | None) -> bool:
    if dates:
        return dates == "dmy"
    unsure = None
    for row, value in text[text.str.match(r"\d\d?[/.-]\d\d?[/.-]\d\d")].items():
        if date := _NUMERIC.match(value):
            first, second = int(date["first"]), int(date["second"])
            if first > 12 or second > 12 or date["mark"] == ".":
                return second <= 12
            if first != second:
                unsure = unsure or (row, date[0])
    if unsure:
        raise InputError(
            table.place(unsure[0]),
            f"the date {unsure[1]} could be day first or month first; "
            "say which with --dates dmy or --dates mdy",
        )
    return True


def _year_first(text: str, day_first: bool) -> str | datetime:
    """Respell a time in the order that `read_time` takes."""
    if _SERIAL.fullmatch(text):  # A spreadsheet's count of days.
        return _SERIAL_ZERO + timedelta(minutes=round(float(text.replace(",", ".")) * 1440))
    if compact := _COMPACT.fullmatch(text):
        return f"{compact[1]}T{compact[2]}"
    if not text[:4].isdigit():
        text = _WEEKDAY.sub("", text)
        if date := _NUMERIC.match(text):
            day, month = date.group("first", "second")[:: 1 if day_first else -1]
        elif date := _NAMED[0].match(text) or _NAMED[1].match(text):
            day, month = date["day"], str(_MONTHS.index(date["month"]) + 1)
        else:
            return text
        century = "" if len(date["year"]) == 4 else "20" if date["year"] < "69" else "19"
        text = f"{century}{date['year']}-{month:0>2}-{day:0>2}{text[date.end() :]}"
    return _CLOCK.sub(_in_24_hours, text, count=1)


def _in_24_hours(clock: re.Match[str]) -> str:
    hour = int(clock[1]) % 12 + 12 * (clock[3] == "PM") if clock[3] else int(clock[1])
    return f" {hour:02}{clock[2]}"
