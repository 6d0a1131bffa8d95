"""What the judge, the screener and the operator have said."""

from tradebrief.data.memo import derive
from tradebrief.data.pointers import common_pointer
from tradebrief.data.values import fields_of
from tradebrief.desk.advice import ALLOCATION, ENFORCED, Advice, Constraints, Note, Remark
from tradebrief.prompts.numbers import EXACT_DIGITS
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.text import cell, clip, fence
from tradebrief.prompts.values import pairs, summarize
from tradebrief.shaping.sections.notes import extras, note_line, notes_section
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.sections import priorities

_PROTECTED_ORDERS = 20
_LONGEST_REMARK = 600
_GUIDANCE_CAP = 600
_GUIDANCE_SIZES = (6_000, 2_000, 800, 300)


def _remark(remark: Remark, priority: int | None = None) -> Item:
    text = clip(remark.text, _LONGEST_REMARK, remark.pointer)
    return Item(f"{remark.kind}: {text}", key=remark.text, priority=priority)


def orders(brief: Brief) -> Section:
    """The judge's must-fix and veto items, and the constraints that the host enforces."""
    advice, mode = brief.briefing.advice, brief.briefing.portfolio_mode
    disabled = set(advice.constraints.disabled_trigger_ids if advice.constraints else ())
    own = frozenset(t.id for one in brief.decided for t in one.triggers if t.id in disabled)
    return derive(advice, ("orders", mode, own), lambda: _orders(advice, mode, own))


def _orders(advice: Advice, mode: str, own: frozenset[str]) -> Section:
    items, pointers = [], []
    for kind in ("must_fix", "veto"):
        texts: set[str] = set()
        for remark in (remark for remark in advice.remarks if remark.kind == kind):
            texts.add(remark.text)
            protected = len(texts) <= _PROTECTED_ORDERS
            items.append(_remark(remark, None if protected else priorities.LONG_LISTS))
            pointers.append(remark.pointer)
    if advice.constraints and (line := _enforced(advice.constraints, mode, own)):
        items.append(Item(f"enforced: {line}", priority=priorities.ORDERS - 1))
        pointers.append(advice.constraints.pointer)
    return Section(
        "judge_orders",
        items,
        title="Judge's orders",
        priority=priorities.ORDERS,
        strict=True,
        kind="orders",
        pointer=common_pointer(pointers),
    )


def _enforced(constraints: Constraints, portfolio_mode: str, own: frozenset[str]) -> str:
    names = ("max_trades_per_day", "min_trades_per_day", "max_triggers_per_symbol_per_day")
    mode = constraints.risk_mode
    parts = [
        pairs({name: getattr(constraints, name) for name in names}),
        pairs({"risk_mode": None if mode == portfolio_mode else mode}),
    ]
    lists = {
        "disabled_categories": constraints.disabled_categories,
        "disabled_trigger_ids": sorted(
            constraints.disabled_trigger_ids, key=lambda i: i not in own
        ),
        "symbol_risk_multipliers": constraints.symbol_risk_multipliers,
    }
    for name, values in lists.items():
        if values:
            parts.append(f"{name}={summarize(values, f'{constraints.pointer}/{name}', 1_200)}")
    return (" ".join(filter(None, parts)) + extras(constraints)).strip()


def advice(brief: Brief) -> Section:
    """The judge's remarks that are advice, not orders."""
    given, pointer = brief.briefing.advice, brief.origin("advice")
    return derive(given, ("advice", pointer), lambda: _advice(given, pointer))


def _advice(advice: Advice, pointer: str) -> Section:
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
        pointer=pointer,
        max_items=20,
    )


def sizing(brief: Brief) -> Section | None:
    notes = brief.briefing.sizing
    if not notes:
        return None
    # Multipliers and allocations are enforced, so they rank with the judge's orders.
    binding = any(
        n.name.startswith(ALLOCATION) or ENFORCED in (fields_of(n.value) or ()) for n in notes
    )
    enforced = priorities.ORDERS - 2 if brief.focus else priorities.OWN_FILLS
    return notes_section(
        "sizing",
        "Size adjustments",
        _merged(notes) if len(notes) > 1 else notes,
        priority=enforced if binding else priorities.SIZING,
        pointer=common_pointer(note.pointer for note in notes),
        digits=EXACT_DIGITS,
    )


def _merged(notes: tuple[Note, ...]) -> list[Note]:
    """Symbols with the same adjustment share a line."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        groups.setdefault(summarize(note.value, note.pointer, 400, EXACT_DIGITS), []).append(note)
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


def guidance(brief: Brief) -> Section | None:
    """Outside prose, fenced: whole, or else its opening."""
    notes = brief.briefing.guidance
    if not notes:
        return None
    items = [
        Item(*dict.fromkeys(fence(note.value, size, note.pointer) for size in _GUIDANCE_SIZES))
        if isinstance(note.value, str)
        else Item(note_line(note))
        for note in notes
        if str(note.value).strip()
    ]
    return Section(
        "guidance",
        items,
        title="Operator's notes",
        priority=priorities.GUIDANCE,
        kind="texts",
        pointer=common_pointer(note.pointer for note in notes),
        cap=max(_GUIDANCE_CAP, (brief.budget.ceiling or 0) // 8),
    )
