"""A symbol's indicators: one field a row, one timeframe a column."""

from collections.abc import Sequence, Set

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
    rows: dict[object, tuple[list[str], tuple[float | bool | str | None, ...]]] = {}
    off = []
    for name, values in zip(fields, zip(*columns, strict=True), strict=True):
        if name in _FLAGS and values.count(0) == len(values):
            off.append(name)
        elif (key := values if name in LEVEL_FIELDS and name in populated else name) in rows:
            rows[key][0].append(name)
        else:
            rows[key] = [name], values

    items = []
    for names, values in rows.values():
        own = names[0] not in _HOST_FIELDS
        label = cell(names[0]) if own else "=".join(names)
        cells = [rounding(v) if type(v) is float else show(v, rounding) for v in values]
        text = _fold(cells)
        # Flags and folded rows say the most for their tokens.
        cheap = len(names) > 1 or names[0] in _FLAGS or (len(cells) > 1 and text is cells[0])
        rank = priority + cheap - own if needed.isdisjoint(names) else priority + 5
        items.append(Item(f"{label},{text}", priority=rank, count=len(names), id=label))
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


def _fold(cells: list[str]) -> str:
    return cells[0] if cells.count(cells[0]) == len(cells) else ",".join(cells)
