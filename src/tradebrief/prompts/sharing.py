"""One marker for all the low-priority sections that show nothing."""

from collections.abc import Sequence

from tradebrief.data.frozen import changed
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.dedupe import priority_of
from tradebrief.prompts.draft import Draft
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.section import Section

SHARED_KIND = "lesser items"

_SECTION = Section("folded", ())


def may_share(drafts: Sequence[Draft], budget: Budget, below: float | None) -> list[Draft]:
    """The drafts that may give up their own markers: optional text that ranks under `below`."""
    if below is None:
        return []
    # The marker is user text, so a system section joins only where the two have one limit.
    roles = ("user", "system") if budget.system is budget.user is None else ("user",)
    found = [
        draft
        for draft in drafts
        if draft.items
        and draft.section.role in roles
        # A section that opens a message always prints, so that the framing stays the same.
        and not (draft.opens_message or draft.is_conversation or draft.section.required)
        and not any(i.required or priority_of(i, draft.section) >= below for i in draft.items)
    ]
    return found if any(draft.section.role == "user" for draft in found) else []


def shared_tokens(folded: Sequence[Draft]) -> int:
    """What the markers of these drafts cost together. A draft that is alone keeps its own."""
    if len(folded) < 2:
        return sum([draft.price(()).tokens for draft in folded])
    return folded[0].counter(f"{_marker(folded)}\n")


def with_marker(drafts: Sequence[Draft], sharers: Sequence[Draft]) -> Sequence[Draft]:
    """`drafts` with the shared marker, if any use it, after the last user section that could."""
    folded = [draft for draft in sharers if draft.folded]
    if not folded:
        return drafts
    name, taken = _SECTION.name, {draft.section.name for draft in drafts}
    while name in taken:
        name += "_"
    section = changed(_SECTION, name=name, withheld=[_marker(folded)])
    marker = Draft(section, [], 0, folded[0].counter)
    marker.opens_message = False
    marker.stands_for = tuple([draft.section.name for draft in folded])
    marker.fill()
    place = drafts.index([d for d in sharers if d.section.role == "user"][-1]) + 1
    return [*drafts[:place], marker, *drafts[place:]]


def _marker(folded: Sequence[Draft]) -> Omission:
    return Omission(sum([draft.size + draft.withheld for draft in folded]), SHARED_KIND, "/")
