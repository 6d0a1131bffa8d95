"""Fitting a brief, and what gives way when the budget reaches the symbol being decided."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from tradebrief.prompts.dedupe import deduplicate, priority_of
from tradebrief.prompts.errors import BudgetError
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
    """Fit the brief. While that fails or cuts the symbol's indicators, try a leaner arrangement."""
    prompt, refusals = None, []
    for sections in _arrangements(brief, role, flags):
        try:
            prompt = fit(sections, brief.budget)
        except BudgetError as refusal:
            refusals.append(refusal)
            continue
        if not (entry := prompt.section("indicators")) or not entry.cut:
            break
    if prompt is None:
        raise refusals[-1]
    return prompt


def _arrangements(
    brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None
) -> Iterator[list[Section]]:
    sections = role.sections(brief, flags)
    yield sections
    if brief.focus is None:
        return
    yield _folded(sections, _LESSER)
    yield _folded(sections, _MINOR)
    for deferred in timeframes.deferrals(brief):
        yield _folded(role.sections(replace(brief, deferred=deferred), flags), _MINOR)


def _folded(sections: Sequence[Section], names: Set[str]) -> list[Section]:
    """What the named sections hold below the indicators, as one marker.

    A marker for each would cost as much as twenty rows of indicators.
    """
    kept: list[Section] = []
    stand_ins: list[Item] = []
    apart: list[Omission] = []
    warnings: list[str] = []
    for section, (items, _) in zip(sections, deduplicate(sections), strict=True):
        if section.name not in names or section.required or section.fixed:
            kept.append(section)
            continue
        count = sum(item.count for item in items if not _stays(item, section))
        if staying := [item for item in items if _stays(item, section)]:
            kept.append(replace(section, items=staying))
        else:
            count += sum(o.count for o in section.withheld if o.pointer not in _COUNTED)
            apart += [o for o in section.withheld if o.pointer in _COUNTED]
            warnings += section.warnings
        if count:
            stand_ins.append(Item("", id=section.name, count=count))
    folded = Section(
        "folded",
        stand_ins,
        kind="lesser items",
        pointer="/",
        max_items=0,  # The stand-ins are only there to be counted.
        withheld=apart,
        dedupe=False,
        warnings=warnings,
    )
    return [*kept, folded]


def _stays(item: Item, section: Section) -> bool:
    return item.required or priority_of(item, section) >= priorities.INDICATORS
