"""A symbol's indicators: one field a row, one timeframe a column."""

from collections.abc import Sequence, Set
from datetime import datetime

from tradebrief.prompts.numbers import Rounding, format_number
from tradebrief.prompts.section import Item
from tradebrief.prompts.text import cell
from tradebrief.prompts.times import format_time
from tradebrief.rules.identifiers import FLAG_FIELDS, SNAPSHOT_FIELDS
from tradebrief.shaping.freshness import age_note
from tradebrief.shaping.market import Instrument, Snapshot
from tradebrief.shaping.precision import LEVEL_FIELDS
from tradebrief.shaping.sections.notes import extras

KEY_FIELDS = ("close", "rsi_14", "macd_hist", "atr_14", "adx_14", "sma_medium", "volume_multiple")

_FLAGS = frozenset(FLAG_FIELDS)
_HOST_FIELDS = frozenset(SNAPSHOT_FIELDS)


def show(value: float | bool | str | None, rounding: Rounding) -> str:
    if type(value) is float:
        return rounding(value)
    if isinstance(value, str):
        return cell(value)
    return "null" if value is None else str(int(value))


def indicator_header(snapshots: Sequence[Snapshot]) -> str:
    names = ",".join([cell(snapshot.timeframe) for snapshot in snapshots])
    times = [format_time(snapshot.as_of) for snapshot in snapshots]
    return f"field,{names}\nas_of,{times[0] if len(set(times)) == 1 else ','.join(times)}"


def bar_ages(instrument: Instrument, now: datetime | None, most: int | None = None) -> list[str]:
    """A line for each of the first `most` timeframes whose bar is no longer current."""
    symbol, always_open = instrument.symbol, instrument.always_open
    return [
        f"{cell(shot.timeframe)} bar is {note}"
        for shot in instrument.snapshots[:most]
        if (note := age_note(symbol, shot.timeframe, shot.as_of, now, always_open))
    ]


def indicator_rows(
    snapshots: Sequence[Snapshot], rounding: Rounding, needed: Set[str], priority: int
) -> list[Item]:
    """A row for each populated field. `needed` fields outrank the rest, and show even if null.

    A value that all timeframes share prints once, equal levels share a row, and flags that are
    off everywhere are named on one line.
    """
    if not snapshots:
        return []
    tables = [snapshot.values for snapshot in snapshots]
    populated = set[str]().union(*tables)
    fields = [name for name in SNAPSHOT_FIELDS if name in populated or name in needed]
    fields += sorted(populated - _HOST_FIELDS)
    columns = [list(map(table.get, fields)) for table in tables]
    texts = zip(*[_column(column, rounding) for column in columns], strict=True)
    width = len(tables)
    rows: dict[object, tuple[list[str], tuple[str, ...]]] = {}
    off = []
    for name, values, cells in zip(fields, zip(*columns, strict=True), texts, strict=True):
        if name in _FLAGS and cells.count("0") == width:
            off.append(name)
        elif (key := values if name in LEVEL_FIELDS and name in populated else name) in rows:
            rows[key][0].append(name)
        else:
            rows[key] = [name], cells

    items = []
    for names, cells in rows.values():
        own, shared = names[0] not in _HOST_FIELDS, cells.count(cells[0]) == width
        label = cell(names[0]) if own else "=".join(names)
        if needed.isdisjoint(names):
            # Flags and folded rows say the most for their tokens.
            rank = priority - own + (len(names) > 1 or (shared and width > 1) or label in _FLAGS)
        else:
            rank = priority + 5
        text = f"{label},{cells[0] if shared else ','.join(cells)}"
        items.append(Item(text, priority=rank, count=len(names), id=label))
    if off:
        items.append(
            Item(f"off (0): {' '.join(off)}", priority=priority + 5, count=len(off), id="off")
        )
    for snapshot in snapshots:
        if snapshot.other:
            text = f"also on {cell(snapshot.timeframe)}:{extras(snapshot)}"
            items.append(Item(text, priority=priority - 20, count=len(snapshot.other)))
    return items


def titled_rows(
    title: str, snapshots: Sequence[Snapshot], rounding: Rounding, lines: Sequence[str] = ()
) -> list[str]:
    """`lines` and then the table, for a section of several symbols. Headings join the next row."""
    rows = [str(row.forms[0]) for row in indicator_rows(snapshots, rounding, {"close"}, 0)]
    table = [f"{indicator_header(snapshots)}\n{rows[0]}", *rows[1:]] if snapshots else []
    texts = [*lines, *table]
    return [text if rank else f"## {title}\n{text}" for rank, text in enumerate(texts)]


def _column(values: list[float | bool | str | None], rounding: Rounding) -> list[str]:
    settled = rounding.settled
    return [
        settled.get(value) or format_number(value)
        if type(value) is float
        else show(value, rounding)
        for value in values
    ]
