"""Fitting a brief, and what gives way when the budget reaches the symbol being decided."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from tradebrief.prompts.errors import BudgetError
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.section import Item, Section
from tradebrief.strategist import timeframes
from tradebrief.strategist.brief import Brief

_LESSER = frozenset(
    {"judge_advice", "guidance", "screener", "daily_report", "memory", "other_context", "elsewhere"}
)
_FILLERS = frozenset({"references", "fills", "sizing", "peers"})
# Their counts complete lists that the prompt shows in part, so they keep their own markers.
_COUNTED = ("/previous_triggers", "/portfolio/positions")


def fit_brief(brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None) -> Prompt:
    """Fit the brief. While that cuts the symbol's indicators, try a leaner arrangement."""
    sections = role.sections(brief, flags)
    prompt = whole = fit(sections, brief.budget)
    if brief.focus is None or not _cuts_indicators(whole):
        return prompt
    for leaner in _arrangements(sections, whole, brief, role, flags):
        try:
            prompt = fit(leaner, brief.budget)
        except BudgetError:
            break  # There is no room for the marker of the deferred timeframes.
        if not _cuts_indicators(prompt):
            break
    return prompt


def _arrangements(
    sections: list[Section],
    whole: Prompt,
    brief: Brief,
    role: Role[Brief],
    flags: Mapping[str, bool] | None,
) -> Iterator[list[Section]]:
    yield _folded(sections, _LESSER, whole)
    names = _LESSER | {e.name for e in whole.sections if e.name in _FILLERS and not e.shown}
    yield _folded(sections, names, whole)
    if role.is_on("other_timeframes", flags):
        for deferred in timeframes.deferrals(brief):
            yield _folded(role.sections(replace(brief, deferred=deferred), flags), names, whole)


def _cuts_indicators(prompt: Prompt) -> bool:
    entry = prompt.section("indicators")
    return entry is not None and entry.cut > 0


def _folded(sections: Sequence[Section], names: Set[str], whole: Prompt) -> list[Section]:
    """The named sections as one marker. One each would cost as much as twenty indicator rows."""
    kept, items, apart = [], [], []
    warnings: list[str] = []
    for section in sections:
        if section.name not in names or section.required or section.fixed:
            kept.append(section)
            continue
        own = [omission for omission in section.withheld if omission.pointer in _COUNTED]
        entry = whole.section(section.name)
        if count := entry and entry.total - sum(omission.count for omission in own):
            items.append(Item("", id=section.name, count=count))  # `max_items` keeps it out.
        apart += own
        warnings += section.warnings
    folded = Section(
        "folded",
        items,
        kind="lesser items",
        pointer="/",
        max_items=0,
        withheld=apart,
        dedupe=False,
        warnings=warnings,
    )
    return [*kept, folded]
