"""The symbol being decided, in full."""

from collections.abc import Sequence
from functools import partial

from tradebrief.prompts.markers import Omission
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.shaping.market import Instrument, Snapshot, Trigger
from tradebrief.shaping.memo import derive
from tradebrief.shaping.precision import rule_needs
from tradebrief.shaping.sections import structure as lines
from tradebrief.shaping.sections.indicators import indicator_header, indicator_rows
from tradebrief.shaping.sections.notes import as_notes, common_pointer, note_line
from tradebrief.shaping.sections.triggers import (
    trigger_body,
    trigger_header,
    trigger_id,
    usual_exit,
)
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.sections import priorities

_PROTECTED_TRIGGERS = 12


def indicators(brief: Brief) -> Section | None:
    focus = brief.focus
    if focus is None:
        return None
    chosen = brief.snapshots(focus)
    unchosen = [s.timeframe for s in focus.snapshots if s.timeframe not in (brief.timeframes or ())]
    withheld = list(focus.withheld)
    if len(chosen) < len(focus.snapshots):
        kind = f"timeframes ({_names(unchosen)})"
        withheld.append(Omission(len(unchosen), kind, f"{focus.pointer}/indicators"))
    first = [snapshot for snapshot in chosen if snapshot.timeframe not in brief.deferred]
    title = f"{cell(focus.symbol)} indicators"
    return _table("indicators", title, brief, first, priorities.INDICATORS, "fields", withheld)


def deferred_timeframes(brief: Brief) -> Section | None:
    """Timeframes that no rule needs, when the budget cannot hold them all."""
    if brief.focus is None or not brief.deferred:
        return None
    rest = [s for s in brief.snapshots(brief.focus) if s.timeframe in brief.deferred]
    kind = f"fields of timeframes {_names([snapshot.timeframe for snapshot in rest])}"
    title = f"{cell(brief.focus.symbol)} on other timeframes"
    return _table("other_timeframes", title, brief, rest, priorities.DEFERRED_TIMEFRAMES, kind, ())


def _names(timeframes: Sequence[str]) -> str:
    """Timeframes as a marker can hold them."""
    return " ".join("".join(filter(str.isalnum, name))[:12] for name in timeframes[:8])


def _table(
    name: str,
    title: str,
    brief: Brief,
    snapshots: Sequence[Snapshot],
    priority: int,
    kind: str,
    withheld: Sequence[Omission],
) -> Section:
    focus = brief.decided[0]
    needed = rule_needs(focus.triggers).fields | {"close"}
    rounding = brief.rounding(focus)
    return Section(
        name,
        indicator_rows(snapshots, rounding, needed, priority),
        title=title,
        header=indicator_header(snapshots) if snapshots else "",
        kind=kind,
        pointer=f"{focus.pointer}/indicators",
        withheld=withheld,
        dedupe=False,
    )


def structure(brief: Brief) -> Section | None:
    focus = brief.focus
    if focus is None:
        return None
    items = [Item(line, priority=priority) for line, priority in market_lines(brief, focus)]
    parts = (focus.structure, focus.regime, focus.factors)
    return Section(
        "structure",
        items,
        title=f"{cell(focus.symbol)} structure and regime",
        kind="structure lines",
        pointer=next((part.pointer for part in parts if part), focus.pointer),
        dedupe=False,
    )


def market_lines(brief: Brief, instrument: Instrument) -> list[tuple[str, int]]:
    """What is known of a market beside its indicators, each line with its priority."""
    found = []
    if structure := instrument.structure:
        rounding = brief.rounding(instrument)
        age = lines.structure_age(structure, brief.briefing.decision_time, instrument.always_open)
        nearest = lines.nearest_line(structure, rounding) + (f" ({age})" if age else "")
        found.append((nearest, priorities.NEAREST_LEVELS))
        close = instrument.snapshots[0].values.get("close") if instrument.snapshots else None
        price = close if isinstance(close, float) else None
        for rank, line in enumerate(lines.structure_lines(structure, rounding, price)):
            found.append((line, priorities.STRUCTURE if rank else priorities.OWN_FILLS))
    if instrument.regime:
        found.append((lines.regime_line(instrument.regime), priorities.SIZING))
    if instrument.factors:
        found.append((lines.factors_line(instrument.factors), priorities.REPORT))
    for note in as_notes(instrument.other, instrument.pointer):
        found.append((note_line(note, digits=5), priorities.OTHER_CONTEXT))
    return found


def _trigger_forms(trigger: Trigger, usual: Trigger | None) -> list[str]:
    bodies = (trigger_body(trigger, usual, named=named) for named in (True, False))
    return [f"{trigger_id(trigger)} | {body}" for body in bodies]


def triggers(brief: Brief) -> Section | None:
    focus = brief.focus
    if focus is None:
        return None
    usual = usual_exit(focus.triggers)
    # Emergency exits guard open positions, so they go last.
    ranked = sorted(enumerate(focus.triggers), key=lambda t: t[1].category != "emergency_exit")
    items = [
        Item(
            *derive(trigger, usual and usual.exit_rule, partial(_trigger_forms, trigger, usual)),
            priority=priorities.TRIGGERS if rank < _PROTECTED_TRIGGERS else priorities.LONG_LISTS,
            id=trigger.id[:100],
            order=place,
        )
        for rank, (place, trigger) in enumerate(ranked)
    ]
    return Section(
        "triggers",
        items or ["none in the state"],
        title=f"Previous triggers of {cell(focus.symbol)}",
        header=trigger_header(usual),
        counted=bool(items),
        required=not items,
        kind="triggers",
        pointer=common_pointer(t.pointer.rpartition("/")[0] for t in focus.triggers),
        dedupe=False,
    )
