import dataclasses
import io
import subprocess
import sys
from collections import deque
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import BaseModel, RootModel

from tradebrief import InputError, fit, sections

CSV = "symbol,close,volume\nAAA,1234.5,1500\nBBB,0.25,\n"
ROWS = [
    {"volume": 1500, "close": 1234.5, "symbol": "AAA"},
    {"symbol": "BBB", "close": 0.25, "volume": None},
]


class Quote(BaseModel):
    symbol: str
    close: Decimal
    volume: int | None


@dataclasses.dataclass
class Line:
    symbol: str
    close: float
    volume: int | None


def body(section):
    return fit([section], 5_000).messages[0]["content"].partition("\n")[2]


def frame():
    return pd.read_csv(io.StringIO(CSV))


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        iter(ROWS),
        [Quote(**row) for row in ROWS],
        RootModel[list[Quote]](ROWS),
        [Line(**row) for row in ROWS],
        {"volume": [1500, np.nan], "close": np.array([1234.5, 0.25]), "symbol": ("AAA", "BBB")},
        frame(),
        frame().convert_dtypes(),
        frame().set_index("symbol"),
        frame().set_index(["symbol", "close"]),
        frame().set_index("symbol", drop=False),
        pa.Table.from_pandas(frame()),
        CSV,
        CSV.encode("utf-16"),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        "sep=;\n" + CSV.replace(",", ";"),
        "Prices as exported\n\n" + CSV.replace("\n", "\n\n"),
        "Prices,,\n,,\n" + CSV,
        "# exported, by hand\n" + CSV,
        f"```csv\n{CSV}```\n",
        CSV.replace("\n", ",\n"),
        "symbol;close;volume\nAAA;1.234,5;1.500\nBBB;0,25;\n",
        'symbol,close,volume\nAAA,"1,234.5","1,500"\nBBB,2.5E-1,N/A\n',
        "symbol;close;volume\nAAA;1\u00a0234,5;1 500\nBBB;0,25\n",
    ],
)
def test_every_shape_of_the_same_rows_gives_the_same_table(data):
    assert body(sections.table("t", data)) == CSV


def test_a_path_is_read_and_a_bare_file_name_is_refused(tmp_path):
    (tmp_path / "p.csv").write_text(CSV)
    assert body(sections.table("t", tmp_path / "p.csv")) == CSV
    with pytest.raises(InputError, match="give its text"):
        sections.table("t", "prices.csv")


def test_cells_that_could_be_misread_stay_as_written():
    text = "code;amount\n00700;1,234\n00005;2,500\n"
    assert body(sections.table("t", text)) == 'code,amount\n00700,"1,234"\n00005,"2,500"\n'


def test_lists_take_their_names_from_columns():
    section = sections.table("t", np.array([[1.5, 2], [3, 4]]), columns=["low", "high"])
    assert body(section) == "low,high\n1.5,2\n3,4\n"


def test_statements_with_dates_for_columns_keep_their_labels():
    statement = pd.DataFrame({pd.Timestamp("2023-12-31"): [5e9]}, index=["Revenue"])
    assert body(sections.table("t", statement)) == "key,2023-12-31\nRevenue,5000000000\n"


def test_times_of_every_library_print_in_utc():
    moment = datetime(2024, 1, 31, 9, tzinfo=UTC)
    times = [
        moment,
        pd.Timestamp(moment).tz_convert("Asia/Tokyo"),
        np.datetime64("2024-01-31T09", "ns"),
    ]
    expected = "value\n" + "2024-01-31T09:00Z\n" * 3 + '""\n'
    assert body(sections.table("t", [*times, pd.NaT])) == expected


@pytest.mark.parametrize(
    "data",
    [
        ROWS[0],
        Quote(**ROWS[0]),
        frame().iloc[0],
        frame().head(1),
        "symbol,close,volume\nAAA,1234.5,1500",
        "name,value\nsymbol,AAA\nclose,1234.5\nvolume,1500",
    ],
)
def test_every_shape_of_a_record_gives_the_same_lines(data):
    lines = body(sections.record("r", data)).splitlines()
    assert sorted(lines) == ["close: 1234.5", "symbol: AAA", "volume: 1500"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (5, {}, "/t: expected a list of dicts"),
        ("a,b\n1,2\n1,2,3\n4,5", {}, "line 3: has more than 2 cells"),
        ('a,b\n1,"2\n3,4', {}, "check its quotes"),
        ({"a": [1], "b": [1, 2]}, {}, "from 1 to 2 values"),
        ([{"a": 1}, 2], {}, "/t/1: cannot be read as a row"),
        ([[1, 2]], {}, "columns="),
        (ROWS, {"columns": ["price"]}, "no column 'price'; it has symbol, close, volume"),
        (ROWS, {"rank_by": "symbol"}, "/t/0/symbol: the value 'AAA' is not a number"),
        (ROWS, {"digits": 0}, "from 1 to 17"),
        (ROWS, {"priorty": 1}, "no option 'priorty'"),
        (ROWS, {"cap": "9"}, "cap must be a whole number"),
    ],
)
def test_bad_input_names_its_place_and_remedy(data, options, message):
    with pytest.raises(InputError, match=message):
        sections.table("t", data, **options)


def test_sections_and_the_assistant_import_nothing_heavy():
    code = (
        "import sys; from tradebrief import assistant, sections; sections.table('t', 'a\\n1');"
        "print(*{'pandas', 'redis', 'torch', 'faiss', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("ticker", ["NAT", "NAN", "INF"])
def test_a_ticker_that_spells_an_odd_number_is_kept(ticker):
    assert body(sections.record("r", f"ticker,close,pe\n{ticker},3,NaN")).splitlines() == [
        f"ticker: {ticker}",
        "close: 3",
    ]


@pytest.mark.parametrize("label", [0, pd.Timestamp("2023-12-31")])
def test_a_frames_column_is_chosen_by_its_own_label(label):
    data = pd.DataFrame({label: [1, 5], "other": [2, 3]})
    assert body(sections.table("t", data, columns=[label], rank_by=label)).endswith("\n5\n1\n")


@pytest.mark.parametrize("values", [deque([1, 2]), range(1, 3), {"a": 1, "b": 2}.values()])
def test_any_collection_in_a_record_shows_its_entries(values):
    assert body(sections.record("r", {"last": values})) == "last: [1, 2]\n"
