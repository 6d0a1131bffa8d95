"""The fixed text, the references, and the statement of what is to be decided."""

from functools import cache

import tradebrief.strategist.instructions as fixed
from tradebrief.data.frozen import changed
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.instructions import fixed_section
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.numbers import LEVEL_DIGITS
from tradebrief.prompts.schema import SchemaName, reply_contract
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell
from tradebrief.prompts.values import scalar
from tradebrief.shaping.account import side_of
from tradebrief.shaping.market import Instrument
from tradebrief.shaping.sections.indicators import bar_ages
from tradebrief.shaping.sections.notes import common_pointer
from tradebrief.shaping.sections.portfolio import allocation_line
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.plan import Plan
from tradebrief.strategist.sections import priorities

MOST_TIMEFRAMES = 12

_LATER = "from after the decision time"
# These counts complete lists that the prompt shows in part, so each keeps its own marker.
_REST_OF_A_LIST = ("peer triggers", "peer positions", "triggers of no asset")


def instructions(_: Brief) -> Section:
    return _instructions()


def schema(brief: Brief) -> Section:
    return _schema(brief.schema)


@cache
def _instructions() -> Section:
    return fixed_section("instructions", fixed.instructions())


@cache
def _schema(name: SchemaName) -> Section:
    return fixed_section("schema", reply_contract(Plan, name))


def references(brief: Brief) -> Section | None:
    """The template ranks with the screener's pick; further references take what is left."""
    if brief.routing is None:
        return None
    section = brief.routing.section() or Section("references", (), role="system")
    items = list(section.items)
    if items and isinstance(items[0], Item):
        items[0] = items[0].but(priority=priorities.TEMPLATE)
    cap, warnings = _room(brief.budget), brief.routing.warnings
    return changed(
        section, items=tuple(items), priority=priorities.REFERENCES, cap=cap, warnings=warnings
    )


def _room(budget: Budget) -> int | None:
    """References are optional reading, so they stop short of the budget's warning threshold."""
    if budget.system is None:
        return None
    return max(int(budget.system * budget.warn_at) - budget.counter(fixed.fixed_text()), 100)


def decision(brief: Brief) -> Section:
    briefing, focus = brief.briefing, brief.focus
    lines = [
        f"time={scalar(briefing.decision_time)} portfolio_mode={cell(briefing.portfolio_mode)}"
    ]
    timeframes = " ".join(map(cell, brief.available[:MOST_TIMEFRAMES])) or "none"
    warnings = []
    if focus is None:
        lines.append(f"Plan for any of the symbols under Symbols. Timeframes: {timeframes}")
        if stale := sum(peer.age.endswith("stale") for peer in brief.peers):
            warnings.append(f"{stale} symbols have stale bars")
    else:
        lines.append(f"Plan for {cell(focus.symbol)} only. Timeframes: {timeframes}")
        lines.append(_standing(focus))
        ages = bar_ages(focus, briefing.decision_time, MOST_TIMEFRAMES)
        lines += ages
        warnings += [f"{cell(focus.symbol)}: {age}" for age in ages if age.endswith("stale")]
    if brief.allocation:
        lines.append(allocation_line(brief.allocation))
    return Section(
        "decision", ["\n".join(lines)], title="Decision", required=True, dedupe=False,
        warnings=warnings,
    )  # fmt: skip


def _standing(focus: Instrument) -> str:
    side = side_of(focus.quantity)
    size = "" if side == "flat" else f" position_qty={scalar(focus.quantity, LEVEL_DIGITS)}"
    states = f"trend_state={scalar(focus.trend_state)} vol_state={scalar(focus.vol_state)}"
    return f"{cell(focus.symbol)} is {side}{size} {states}"


def elsewhere(brief: Brief) -> Section:
    """One line of markers for what the state holds beyond this prompt's reach."""
    apart, other, later = list[Omission](), list[Omission](), list[Omission]()
    for omission in brief.briefing.withheld:
        if omission.kind in ("peer snapshots", *_REST_OF_A_LIST):
            apart.append(omission)
        elif omission.count:
            (later if _LATER in omission.kind else other).append(omission)
    merged = [*_as_one(other, "other items"), *_as_one(later, f"records {_LATER}")]
    minor = [
        o.kind for o in apart + merged if o.kind not in _REST_OF_A_LIST and _LATER not in o.kind
    ]
    return Section(
        "elsewhere", (), withheld=apart + merged, priority=priorities.OWN_MARKERS, minor_kinds=minor
    )


def _as_one(omissions: list[Omission], kind: str) -> list[Omission]:
    if len(omissions) < 2:
        return omissions
    pointer = common_pointer([omission.pointer for omission in omissions])
    return [Omission(sum([omission.count for omission in omissions]), kind, pointer)]
