"""The last state of a long file is a full run's last, though most rows are not parsed."""

import json
from collections import deque

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradebrief import InputError
from tradebrief.backtest import Layout, build_states
from tradebrief.backtest.candles import tail
from tradebrief.desk.bars import sheets

ROWS = 6_000
FORMATS = ["csv", "parquet", "feather"]
PRICES = ["open", "high", "low", "close"]


@pytest.fixture
def parsed(monkeypatch):
    """The size of each table whose cells are parsed."""
    sizes, sheet = [], sheets._sheet
    monkeypatch.setattr(sheets, "_sheet", lambda t, *rest: sizes.append(t.size) or sheet(t, *rest))
    return sizes


@pytest.fixture
def short_memory(monkeypatch):
    """Short windows keep the files small, and make every missing bar show in the averages."""
    monkeypatch.setattr("tradebrief.desk.bars.timeframe.TAIL", 40)
    monkeypatch.setattr(tail, "TAIL", 40)
    monkeypatch.setattr(tail, "_FIRST_ROWS", 100)
    monkeypatch.setattr("tradebrief.data.excerpts._SHORT_BYTES", 0)


def write(frame, path, **options):
    if path.suffix == ".csv":
        frame.to_csv(path, **options)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path)
    return path


def assert_as_a_full_run(files, parsed, start, timeframes=None, **options):
    """Also gives whether rows were skipped."""

    def last_state(**last):
        parsed.clear()
        try:
            made = build_states(files, timeframes, start=start, warn=str, **options, **last)
        except InputError as error:
            return str(error), sum(parsed)
        return json.dumps(deque(made, 1).pop()), sum(parsed)

    (state, some), (full, every) = last_state(last=True), last_state()
    assert state == full
    return some < every


def with_split(frame, row):
    raw = frame.copy()
    raw.iloc[:row, :4] *= 4
    return raw.assign(split=np.where(np.arange(len(frame)) == row % len(frame), 4, 0))


def with_other(frame, rows):
    return pd.concat([frame.assign(symbol="A"), (frame[rows] * 2).assign(symbol="B")])


def with_cell(frame, name, usual, odd):
    return frame.assign(**{name: [odd if n == 2_500 else usual for n in range(len(frame))]})


SHAPES = {
    "plain": lambda f: f,
    "sessions": lambda f: f[(f.index.day_of_week < 5) & (f.index.hour > 8) & (f.index.hour < 21)],
    "a pause in the first days": lambda f: f[(np.arange(ROWS) > 140) | (f.index.hour // 6 != 2)],
    "an old split": lambda f: with_split(f, 2_500),
    "a new split": lambda f: with_split(f, -30),
    "a symbol that ends early": lambda f: with_other(f, slice(500, 3_500)),
    "a symbol with few bars": lambda f: with_other(f, slice(2_500, 2_560)),
    "one text among numbers": lambda f: with_cell(f, "signal", "0.5", "off"),
    "one code among numbers": lambda f: with_cell(f, "signal", "107", "007"),
    "one number in a column": lambda f: with_cell(f, "signal", None, 1.5),
    "one gap among integers": lambda f: f.assign(n=with_cell(f, "n", 1, None)["n"].astype("Int64")),
    "late first prices": lambda f: f.assign(open=f["open"].where(np.arange(ROWS) > 900)),
    "early last prices": lambda f: f.assign(open=f["open"].where(np.arange(ROWS) < 5_200)),
    "epochs": lambda f: f.set_axis(f.index.as_unit("ms").astype("int64").to_numpy()).rename_axis(
        "time"
    ),
    "wall clocks": lambda f: f.tz_convert("America/New_York").tz_localize(None),
}
ORDERS = {
    "as given": lambda f: f,
    "oldest first": lambda f: f.sort_index(kind="stable"),
    "newest first": lambda f: f[::-1],
    "newest in the middle": lambda f: pd.concat([f[3_000:], f[:3_000]]),
    "shuffled": lambda f: f.sample(frac=1, random_state=0),
}


@pytest.mark.usefixtures("short_memory")
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_file_is_cut_and_gives_the_same_state(walk, tmp_path, parsed, shape):
    frame = walk(ROWS)
    layout = Layout(zone="America/New_York" if shape == "wall clocks" else None)
    start = frame.index[5_180 if shape == "early last prices" else -60]
    for kind in FORMATS:
        path = write(SHAPES[shape](frame), tmp_path / f"X.{kind}")
        assert assert_as_a_full_run(path, parsed, start, "1h,2h", layout=layout)


@pytest.mark.usefixtures("short_memory")
@settings(max_examples=settings().max_examples // 2)
@given(
    shape=st.sampled_from([*SHAPES]),
    order=st.sampled_from([*ORDERS]),
    kind=st.sampled_from(FORMATS),
    files=st.sampled_from([1, 1, 2]),
    timeframes=st.sampled_from([None, "1h,4h", "4h,1h", "3h", "1h,1d"]),
    end=st.none() | st.integers(100, ROWS - 1),
    warmup=st.sampled_from([1, 50, 700]),
    layout=st.fixed_dictionaries(
        {
            "stamped": st.sampled_from(["open", "close"]),
            "zone": st.sampled_from([None, "America/New_York", "Asia/Kolkata"]),
            "calendar": st.sampled_from([None, None, "XNYS"]),
        }
    ),
)
def test_the_last_state_is_that_of_a_full_run(
    walk, tmp_path, parsed, shape, order, kind, files, timeframes, end, warmup, layout
):
    frame = walk(ROWS)
    rows = ORDERS[order](SHAPES[shape](frame))
    if shape == "wall clocks":
        layout["zone"] = "America/New_York"
    elif layout["zone"] and rows.index.dtype.kind == "M":
        rows = rows.tz_convert(layout["zone"])
    parts = [rows] if files == 1 else [rows[:-1_000], rows[-1_200:]]
    paths = [write(part, tmp_path / f"X-1h-{n}.{kind}") for n, part in enumerate(parts)]
    start = frame.index[min(end or ROWS, 5_200 if shape == "early last prices" else ROWS) - 70]
    options = {"end": end and frame.index[end], "warmup": warmup, "layout": Layout(**layout)}
    assert_as_a_full_run(paths, parsed, start, timeframes, **options)


@pytest.mark.usefixtures("short_memory")
@pytest.mark.parametrize(
    ("text", "is_cut"),
    [
        (lambda f: "\ufeffPrices\r\n\r\n" + f.to_csv(lineterminator="\r\n") + "\r\n", True),
        (lambda f: SHAPES["epochs"](f).to_csv(header=False), True),
        (lambda f: f.to_csv(sep=";", decimal=","), True),
        # Only one old cell shows that the points set off thousands.
        (
            lambda f: (
                with_cell(f, "volume", "1.250", "1,5").assign(**dict.fromkeys(PRICES, 7)).to_csv()
            ),
            True,
        ),
        (lambda f: f.to_csv(date_format="%d/%m/%Y %H:%M"), False),
        (lambda f: f.to_csv(date_format="%Y%m%d%H%M"), False),
        (lambda f: with_cell(f, "note", "a", "b\nc").to_csv(), False),
        (lambda f: with_cell(f, "permno", 11, 12).to_csv(), False),
        (
            lambda f: with_other(f, slice(500, 5_000)).rename(columns={"symbol": "what"}).to_csv(),
            False,
        ),
        (
            lambda f: (
                f[:3_000].assign(symbol="A").to_csv()
                + f[3_000:].assign(symbol="B").iloc[:, ::-1].to_csv()
            ),
            False,
        ),
    ],
)
def test_what_only_old_rows_show_still_counts(walk, save, parsed, text, is_cut):
    frame = walk(ROWS)
    assert assert_as_a_full_run(save(text(frame)), parsed, frame.index[-9]) == is_cut


@pytest.mark.usefixtures("short_memory")
@pytest.mark.parametrize("case", ["range index", "other length", "repeat", "longer candles"])
def test_what_a_tail_would_get_wrong(walk, tmp_path, parsed, case):
    frame = walk(17_000, start="2020-01-01").assign(n=1)
    rows = {
        "range index": frame.reset_index().rename_axis("number"),
        # The candles are an hour long, though the first and the last are two hours apart.
        "other length": pd.concat([frame[:1_000:2], frame[1_000:15_000], frame[15_000::2]]),
        # Of two rows for one candle, the one that counts depends on which way the file runs.
        "repeat": pd.concat(
            [
                frame[9_000:9_500],
                frame[9_600:],
                frame[-1:].assign(n=2),
                frame[:9_000],
                frame[9_500:9_600],
            ]
        ),
        "longer candles": frame,
    }[case]
    files = {"X": write(rows, tmp_path / "X.parquet")}
    if case == "longer candles":  # They set the timeframe, which then needs more of the others.
        files["Y"] = frame[::24]
    assert_as_a_full_run(files, parsed, frame.index[-50], warmup=1)


@pytest.mark.parametrize("kind", FORMATS)
def test_old_rows_are_not_parsed_and_new_ones_keep_their_place(walk, tmp_path, parsed, kind):
    frame, warnings = walk(24_000, start="2020-01-01", drift=1e-4), []
    place = "line 23992" if kind == "csv" else "row 23991"
    frame.iloc[12_000, [1, 2]] = frame.iloc[12_000, [2, 1]].to_numpy()
    frame.iloc[23_990, 0] = frame.iloc[23_990, 1] + 1
    path = write(frame, tmp_path / f"X.{kind}")
    next(build_states(path, last=True, warn=warnings.append))
    assert sum(parsed) < 11_000
    assert warnings == [
        f"{path}, {place}: high and low widened to the open and close (1 such in all)"
    ]

    frame.iloc[12_000], frame.iloc[23_990, 2] = frame.iloc[11_999], 0.0
    with pytest.raises(InputError, match=f"{place}: prices must be above zero"):
        build_states(write(frame, path), last=True)


@pytest.mark.usefixtures("short_memory")
@pytest.mark.parametrize("kind", FORMATS)
def test_the_size_limit_counts_the_rows_that_are_skipped(walk, tmp_path, monkeypatch, kind):
    path = write(
        walk(ROWS).assign(note="x" * 300).astype({"note": "category"}), tmp_path / f"X.{kind}"
    )
    for module in ("arrow", "excerpts"):
        monkeypatch.setattr(f"tradebrief.data.{module}.MAX_BYTES", 2**20)
    monkeypatch.setattr("tradebrief.data.files.read_text.__kwdefaults__", {"limit": 2**20})
    with pytest.raises(InputError, match="limit of 1 MB"):
        build_states(path, last=True)
