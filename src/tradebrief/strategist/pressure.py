"""Fitting a brief, and what gives way when the budget reaches the symbol being decided."""

from collections.abc import Iterator, Mapping, Sequence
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
# Their counts complete lists that the prompt shows in part, so they keep their own markers.
_COUNTED = ("/previous_triggers", "/portfolio/positions")


def fit_brief(brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None) -> Prompt:
    """Fit the brief. While that cuts the symbol's indicators, try a leaner arrangement."""
    sections = role.sections(brief, flags)
    prompt = whole = fit(sections, brief.budget)
    if brief.focus is None or not _cuts_indicators(whole):
        return prompt
    for leaner in _arrangements(sections, brief, role, flags):
        try:
            prompt = fit(_folded(leaner, whole), brief.budget)
        except BudgetError:
            break  # There is no room for the marker of the deferred timeframes.
        if not _cuts_indicators(prompt):
            break
    return prompt


def _arrangements(
    sections: list[Section], brief: Brief, role: Role[Brief], flags: Mapping[str, bool] | None
) -> Iterator[list[Section]]:
    yield sections
    if role.is_on("other_timeframes", flags):
        for deferred in timeframes.deferrals(brief):
            yield role.sections(replace(brief, deferred=deferred), flags)


def _cuts_indicators(prompt: Prompt) -> bool:
    entry = prompt.section("indicators")
    return entry is not None and bool(entry.dropped)


def _folded(sections: Sequence[Section], whole: Prompt) -> list[Section]:
    """Lesser sections as one marker. A marker each would cost as much as twenty indicator rows."""
    lesser = [section for section in sections if _is_lesser(section)]
    items, apart = [], []
    for section in lesser:
        own = [o for o in section.withheld if o.pointer in _COUNTED]
        entry = whole.section(section.name)
        if count := entry and entry.total - sum(omission.count for omission in own):
            items.append(Item("", id=section.name, count=count))
        apart += own
    folded = Section(
        "folded", items, kind="lesser items", pointer="/", max_items=0, withheld=apart, dedupe=False
    )
    return [*(section for section in sections if not _is_lesser(section)), folded]


def _is_lesser(section: Section) -> bool:
    return section.name in _LESSER and not section.required and not section.fixed
