"""A symbol's indicators: one field a row, one timeframe a column."""

from collections.abc import Collection, Sequence

from tradebrief.prompts.numbers import Rounding
from tradebrief.prompts.section import Item
from tradebrief.prompts.text import cell
from tradebrief.prompts.times import format_time
from tradebrief.rules.identifiers import FLAG_FIELDS, SNAPSHOT_FIELDS
from tradebrief.shaping.market import Snapshot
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
    return f"field,{names}\nas_of,{_fold([format_time(s.as_of) for s in snapshots])}"


def indicator_rows(
    snapshots: Sequence[Snapshot], rounding: Rounding, needed: Collection[str], priority: int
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
    rows: dict[object, tuple[list[str], tuple[float | bool | str | None, ...]]] = {}
    off = []
    for name in (*fields, *sorted(populated - _HOST_FIELDS)):
        values = tuple([table.get(name) for table in tables])
        if name in _FLAGS and values.count(0) == len(values):
            off.append(name)
        else:
            key = values if name in LEVEL_FIELDS and name in populated else name
            label = name if name in _HOST_FIELDS else cell(name)
            rows.setdefault(key, ([], values))[0].append(label)

    def item(text: str, names: list[str]) -> Item:
        first = any(map(needed.__contains__, names))
        rank = priority + 5 if first else priority - (names[0] not in _HOST_FIELDS)
        return Item(text, priority=rank, count=len(names), id=names[0])

    items = [
        item(f"{'='.join(names)},{_fold([show(value, rounding) for value in values])}", names)
        for names, values in rows.values()
    ]
    if off:
        items.append(item(f"off (0): {' '.join(off)}", off))
    for snapshot in snapshots:
        if snapshot.other:
            text = f"also on {cell(snapshot.timeframe)}:{extras(snapshot)}"
            items.append(Item(text, priority=priority - 20, count=len(snapshot.other)))
    return items


def titled_rows(
    title: str, snapshots: Sequence[Snapshot], rounding: Rounding, lines: Sequence[str] = ()
) -> list[str]:
    """`lines` and then the table, for a section of several symbols. Headings join the next row."""
    rows = [str(row.forms[0]) for row in indicator_rows(snapshots, rounding, ("close",), 0)]
    table = [f"{indicator_header(snapshots)}\n{rows[0]}", *rows[1:]] if snapshots else []
    texts = [*lines, *table]
    return [text if rank else f"## {title}\n{text}" for rank, text in enumerate(texts)]


def _fold(cells: list[str]) -> str:
    return cells[0] if cells.count(cells[0]) == len(cells) else ",".join(cells)
