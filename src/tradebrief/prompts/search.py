"""Choosing a form for every item: reserve what is required, admit by priority, then upgrade."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tradebrief.prompts.budget import REPLY_FRAMING, Budget
from tradebrief.prompts.dedupe import priority_of
from tradebrief.prompts.draft import Draft, Rung
from tradebrief.prompts.errors import BudgetError

Picks = Sequence[tuple[int, Rung]]


def cap_name(section: str) -> str:
    """The name under which a section's cap stands beside the budget's limits."""
    return f"{section} cap"


class Search:
    """One pass over the drafts, on the assumption that the counts of pieces add up.

    `held_back` lowers named limits, for counters whose finished text came out larger.
    """

    def __init__(
        self, drafts: Sequence[Draft], limits: Mapping[str, int], held_back: Mapping[str, int]
    ) -> None:
        self.drafts = drafts
        self.limits = limits
        self.room: defaultdict[str, int] = defaultdict(lambda: sys.maxsize)
        self.room.update({name: n - held_back.get(name, 0) for name, n in limits.items()})
        self.room["total"] -= REPLY_FRAMING

    def run(self) -> None:
        for draft in self.drafts:
            draft.clear()
            self._reserve(draft)
        for name, limit in self.limits.items():
            if self.room[name] < 0:
                raise self._refusal(name, limit)
        groups = self._groups()
        # Showing a section's last item frees its marker's tokens, so go round until nothing moves.
        while sum([self._admit(draft, ranks) for draft, ranks in groups]):
            pass
        for draft, ranks in groups:
            self._upgrade(draft, ranks)

    def _groups(self) -> list[tuple[Draft, list[int]]]:
        groups: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for place, draft in enumerate(self.drafts):
            for rank, item in enumerate(draft.items):
                groups[-priority_of(item, draft.section), place].append(rank)
        return [(self.drafts[place], ranks) for (_, place), ranks in sorted(groups.items())]

    def _reserve(self, draft: Draft) -> None:
        section = draft.section
        picks = []
        for rank in [r for r, i in enumerate(draft.items) if section.required or i.required]:
            if not draft.ladder(rank):
                need = min(draft.rungs(rank)).tokens
                raise BudgetError(section.name, need, section.item_cap or 0, "item cap", need)
            picks.append((rank, min(draft.ladder(rank))))
        self._try(draft, picks, force=True)
        # A few short items can cost less than the marker that would stand for them.
        if rest := self._cheapest(draft, range(len(draft.items)), draft.tokens - draft.body):
            tokens, framing, *_ = draft.price(rest)
            if tokens <= draft.tokens and framing <= draft.framing:
                self._try(draft, rest, force=True)

    def _cheapest(self, draft: Draft, ranks: Sequence[int], most: int) -> Picks:
        """The cheapest rung of each of `ranks` not yet shown, or none unless all can be shown."""
        section = draft.section
        picks: list[tuple[int, Rung]] = []
        for rank in ranks:
            if rank in draft.chosen:
                continue
            place = len(draft.chosen) + len(picks)
            full = section.max_items is not None and place >= section.max_items
            if full or (section.contiguous and rank > place) or not (ladder := draft.ladder(rank)):
                return ()
            rung = min(ladder)
            most -= rung.tokens
            if most < 0:
                return ()
            picks.append((rank, rung))
        return picks

    def _admit(self, draft: Draft, ranks: list[int]) -> int:
        """Show as many of `ranks` as fit, and return how many that was."""
        before = len(draft.chosen)
        if before == len(draft.items):
            return 0
        most = min(self.room["total"], self.room[draft.section.role]) + draft.tokens - draft.body
        if not ((picks := self._cheapest(draft, ranks, most)) and self._try(draft, picks)):
            for rank in ranks:
                if picks := self._cheapest(draft, (rank,), most):
                    self._try(draft, picks)
        return len(draft.chosen) - before

    def _upgrade(self, draft: Draft, ranks: list[int]) -> None:
        for rank in ranks:
            current = draft.chosen.get(rank)
            if current is not None and current.depth:
                for rung in draft.ladder(rank):
                    if rung is current or self._try(draft, [(rank, rung)]):
                        break

    def _try(self, draft: Draft, picks: Picks, *, force: bool = False) -> bool:
        price = draft.price(picks)
        more = price[0] - draft.tokens
        framed = more + price[1] - draft.framing
        room, role, cap = self.room, draft.section.role, cap_name(draft.section.name)
        if not force and (framed > room["total"] or more > room[role] or more > room[cap]):
            return False
        room["total"] -= framed
        room[role] -= more
        room[cap] -= more
        draft.take(picks, price)
        return True

    def _refusal(self, name: str, limit: int) -> BudgetError:
        within = [
            d for d in self.drafts if name in ("total", d.section.role, cap_name(d.section.name))
        ]
        minimum = limit - self.room[name]
        if not within:
            return BudgetError("framing", minimum, limit, name, minimum)
        largest = max(within, key=lambda draft: draft.tokens)
        return BudgetError(largest.section.name, largest.tokens, limit, name, minimum)


def limits_of(drafts: Sequence[Draft], budget: Budget) -> dict[str, int]:
    """The budget's limits and the sections' caps, by name."""
    caps = {cap_name(d.section.name): d.section.cap for d in drafts if d.section.cap is not None}
    return budget.limits | caps
