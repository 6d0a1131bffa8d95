"""Fitting a brief, and what gives way when the budget reaches the symbol being decided."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from tradebrief.data.errors import BudgetError
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.dedupe import deduplicate, items_of, priority_of
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.section import Item, Section
from tradebrief.strategist import timeframes
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.sections import priorities

_LESSER = frozenset(
    {"judge_advice", "guidance", "screener", "daily_report", "memory", "other_context", "elsewhere"}
)
_MINOR = _LESSER | {"references", "fills", "sizing", "peers", "account", "structure"}
# Their counts complete lists that the prompt shows in part, so they keep their own markers.
_COUNTED = ("/previous_triggers", "/portfolio/positions")


def fit_brief(brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None) -> Prompt:
    """Fit the brief. While that fails or cuts a critical fact, try a leaner arrangement."""
    prompt, refusals = None, []
    for sections in _arrangements(brief, role, flags):
        try:
            prompt = fit(sections, brief.budget)
        except BudgetError as refusal:
            refusals.append(refusal)
            continue
        if not _cuts_critical(prompt, sections):
            break
    if prompt is None:
        raise min(refusals, key=lambda refusal: refusal.minimum)
    return prompt


def _arrangements(
    brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None
) -> Iterator[list[Section]]:
    sections, budget = role.sections(brief, flags), brief.budget
    yield sections
    if brief.focus is None:
        return
    yield _folded(sections, _LESSER, budget)
    yield _folded(sections, _MINOR, budget)
    for deferred in timeframes.deferrals(brief):
        leaner = _folded(role.sections(replace(brief, deferred=deferred), flags), _MINOR, budget)
        # The fitter admits all that it can before it fills a blank cell, so the rest is held out.
        yield [
            replace(section, max_items=0) if _is_minor(section, budget) else section
            for section in leaner
        ]


def _cuts_critical(prompt: Prompt, sections: Sequence[Section]) -> bool:
    cut = {entry.name: entry.cut for entry in prompt.sections if entry.cut}
    for section in sections:
        # What a section's own caps cut, more room would not bring back.
        if section.name in cut and section.cap is section.item_cap is section.max_items is None:
            items = items_of(section)
            if cut[section.name] > _count(items) - _count(_critical(section, items)):
                return True
    return "indicators" in cut


def _folded(sections: Sequence[Section], names: Set[str], budget: Budget) -> list[Section]:
    """What the named sections hold below the indicators, as one marker.

    A marker for each would cost as much as twenty rows of indicators.
    """
    kept: list[Section] = []
    stand_ins: list[Item] = []
    apart: list[Omission] = []
    warnings: list[str] = []
    for section, (items, _) in zip(sections, deduplicate(sections), strict=True):
        staying = _critical(section, items)
        is_list = section.counted or section.contiguous  # It cannot lose rows on the side.
        if section.name not in names or not _competes(section, budget) or (staying and is_list):
            kept.append(section)
            continue
        count = _count(items) - _count(staying)
        if staying:
            kept.append(replace(section, items=staying))
        else:
            count += sum(o.count for o in section.withheld if o.pointer not in _COUNTED)
            apart += [o for o in section.withheld if o.pointer in _COUNTED]
            warnings += section.warnings
        if count:
            stand_ins.append(Item("", id=section.name, count=count))
    name = "folded"
    while any(section.name == name for section in kept):
        name += "_"
    folded = Section(
        name,
        stand_ins,
        kind="lesser items",
        pointer="/",
        max_items=0,  # The stand-ins are only there to be counted.
        withheld=apart,
        dedupe=False,
        warnings=warnings,
    )
    return [*kept, folded]


def _is_minor(section: Section, budget: Budget) -> bool:
    return _competes(section, budget) and not _critical(section, items_of(section))


def _competes(section: Section, budget: Budget) -> bool:
    """Whether leaving the section out could make room in the user message."""
    shares_a_limit = section.role == "user" or budget.total is not None
    return shares_a_limit and not (section.required or section.fixed)


def _critical(section: Section, items: Sequence[Item]) -> list[Item]:
    return [i for i in items if i.required or priority_of(i, section) >= priorities.INDICATORS]


def _count(items: Sequence[Item]) -> int:
    return sum(item.count for item in items)
