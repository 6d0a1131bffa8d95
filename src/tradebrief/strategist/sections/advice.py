"""What the judge, the screener and the operator have said."""

import re

from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell, clip, fence
from tradebrief.prompts.values import pairs, summarize
from tradebrief.shaping.advice import Constraints, Note, Remark
from tradebrief.shaping.sections.notes import common_pointer, extras, note_line, notes_section
from tradebrief.shaping.state import CONTEXT
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.sections import priorities

_PROTECTED_ORDERS = 20
_LONGEST_REMARK = 600
_GUIDANCE_CAP = 600
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\n(?=[-*] )")
_MOST_PARAGRAPHS = 40


def _remark(remark: Remark, priority: int | None = None) -> Item:
    text = clip(remark.text, _LONGEST_REMARK, remark.pointer)
    return Item(
        f"{remark.kind}: {text}", key=remark.text, priority=priority, order=remark.kind == "veto"
    )


def orders(brief: Brief) -> Section:
    """The judge's must-fix and veto items, and the constraints that the host enforces."""
    advice = brief.briefing.advice
    remarks = [remark for remark in advice.remarks if remark.kind in ("must_fix", "veto")]
    items = [
        _remark(remark, None if rank < _PROTECTED_ORDERS else priorities.LONG_LISTS)
        for rank, remark in enumerate(remarks)
    ]
    pointers = [remark.pointer for remark in remarks]
    if advice.constraints and (line := _enforced(advice.constraints, brief)):
        items.append(Item(f"enforced: {line}", priority=priorities.ORDERS - 1, order=2))
        pointers.append(advice.constraints.pointer)
    return Section(
        "judge_orders",
        items,
        title="Judge's orders",
        priority=priorities.ORDERS,
        kind="orders",
        pointer=common_pointer(pointers),
    )


def _enforced(constraints: Constraints, brief: Brief) -> str:
    names = ("max_trades_per_day", "min_trades_per_day", "max_triggers_per_symbol_per_day")
    mode = constraints.risk_mode
    parts = [
        pairs({name: getattr(constraints, name) for name in names}),
        pairs({"risk_mode": None if mode == brief.briefing.portfolio_mode else mode}),
    ]
    own = {trigger.id for instrument in brief.decided for trigger in instrument.triggers}
    lists = {
        "disabled_categories": constraints.disabled_categories,
        "disabled_trigger_ids": sorted(
            constraints.disabled_trigger_ids, key=lambda i: i not in own
        ),
        "symbol_risk_multipliers": constraints.symbol_risk_multipliers,
    }
    for name, values in lists.items():
        if values:
            parts.append(f"{name}={summarize(values, f'{constraints.pointer}/{name}', 400)}")
    return (" ".join(filter(None, parts)) + extras(constraints)).strip()


def advice(brief: Brief) -> Section:
    """The judge's softer word."""
    advice = brief.briefing.advice
    head = pairs({"recommended_stance": advice.stance, "score": advice.score})
    items = [Item(head, priority=priorities.SIZING)] if head else []
    items += [_remark(r) for r in advice.remarks if r.kind not in ("must_fix", "veto")]
    items += [Item(note_line(note), priority=priorities.MEMORY) for note in advice.other]
    return Section(
        "judge_advice",
        items,
        title="Judge's advice",
        priority=priorities.ADVICE,
        kind="remarks",
        pointer=CONTEXT,
        max_items=20,
    )


def sizing(brief: Brief) -> Section:
    notes = brief.briefing.sizing
    pointer = common_pointer(note.pointer for note in notes)
    priority = priorities.SIZING if brief.focus else priorities.REGIME
    return notes_section(
        "sizing", "Size adjustments", _merged(notes), priority=priority, pointer=pointer
    )


def _merged(notes: tuple[Note, ...]) -> list[Note]:
    """Symbols with the same adjustment share a line."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        groups.setdefault(summarize(note.value, note.pointer, 400), []).append(note)
    merged = []
    for alike in groups.values():
        while alike:
            size = 1
            while size < len(alike) and sum(len(n.name) + 1 for n in alike[: size + 1]) < 96:
                size += 1
            names = " ".join(note.name for note in alike[:size])
            merged.append(alike[0].model_copy(update={"name": names}) if size > 1 else alike[0])
            del alike[:size]
    return merged


def screening(brief: Brief) -> Section | None:
    pick = brief.briefing.screening
    if pick is None:
        return None
    names = ("selected_symbol", "strategy_type", "template_id", "regime_view", "confidence")
    line = pairs({name: getattr(pick, name) for name in (*names, "expected_hold_timeframe")})
    instrument = brief.focus or next(iter(brief.others), None)
    if instrument:
        rounding = brief.rounding(instrument)
        levels = sorted((name, v) for name, v in pick.key_levels.items() if v is not None)
        line += "".join(f" {cell(name)}={rounding(level)}" for name, level in levels)
    items = [Item(line + extras(pick))] if line or pick.other else []
    if pick.thesis and pick.thesis.strip():
        items.append(Item(fence(pick.thesis, 600, f"{pick.pointer}/thesis"), key=pick.thesis))
    return Section(
        "screener",
        items,
        title="Screener's pick",
        priority=priorities.SCREENING,
        kind="screener lines",
        pointer=pick.pointer,
    )


def guidance(brief: Brief) -> Section:
    """Outside prose, fenced, a paragraph an item so that a repeated one can be dropped."""
    notes = brief.briefing.guidance
    items = []
    for note in notes:
        if not isinstance(note.value, str):
            items.append(Item(note_line(note)))
            continue
        for paragraph in _PARAGRAPH_BREAK.split(note.value, _MOST_PARAGRAPHS):
            if paragraph.strip():
                items.append(Item(fence(paragraph, 1_200, note.pointer), key=paragraph))
    return Section(
        "guidance",
        items,
        title="Operator's notes",
        priority=priorities.GUIDANCE,
        kind="paragraphs",
        pointer=common_pointer(note.pointer for note in notes),
        cap=max(_GUIDANCE_CAP, (brief.budget.ceiling or 0) // 8),
    )
