"""Choosing a form for every item: reserve what is required, admit by priority, then upgrade."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tradebrief.data.errors import BudgetError
from tradebrief.prompts.budget import REPLY_FRAMING, Budget
from tradebrief.prompts.dedupe import priority_of
from tradebrief.prompts.draft import Draft, Picks, Rung

# A section with more items than this share of the room can hardly fit, so it is not tried whole.
_LEAST_ITEM_TOKENS = 8


def cap_name(section: str) -> str:
    """The name under which a section's cap stands beside the budget's limits."""
    return f"{section} cap"


def limits_of(drafts: Sequence[Draft], budget: Budget) -> dict[str, int]:
    """The budget's limits and the sections' caps, by name."""
    caps = {cap_name(d.section.name): d.section.cap for d in drafts if d.section.cap is not None}
    return budget.limits | caps


def search(
    drafts: Sequence[Draft], limits: Mapping[str, int], held_back: Mapping[str, int]
) -> None:
    """Settle every draft, on the assumption that the counts of pieces add up.

    `held_back` lowers named limits, for counters whose finished text came out larger.
    """
    if held_back or not _Search(drafts, limits, {}).fits_without_choosing():
        _Search(drafts, limits, held_back).choose()


class _Search:
    def __init__(
        self, drafts: Sequence[Draft], limits: Mapping[str, int], held_back: Mapping[str, int]
    ) -> None:
        self.drafts = drafts
        self.limits = limits
        self.room: defaultdict[str, int] = defaultdict(lambda: sys.maxsize)
        self.room.update({name: n - held_back.get(name, 0) for name, n in limits.items()})
        self.room["total"] -= REPLY_FRAMING
        self.pinched = False

    def fits_without_choosing(self) -> bool:
        """The usual case, at a count a section: only the sections' own caps leave anything out."""
        room, capped = self.room, []
        for draft in self.drafts:
            role = draft.section.role
            most = min(room["total"], room[role])
            if len(draft.items) * _LEAST_ITEM_TOKENS > most or not draft.fill():
                capped.append(draft)
                continue
            room[role] -= draft.now.tokens
            room["total"] -= draft.now.tokens + draft.now.framing
            if room[role] < 0 or room["total"] < 0:
                return False
        for draft in capped:
            self._reserve(draft)
        if min(room.values()) < 0:
            return False
        self._spend(capped)
        return not self.pinched

    def choose(self) -> None:
        for draft in self.drafts:
            draft.clear()
            self._reserve(draft)
        for name, limit in self.limits.items():
            if self.room[name] < 0:
                raise self._refusal(name, limit)
        self._spend(self.drafts)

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
        now = draft.now
        if rest := _cheapest(draft, range(len(draft.items)), now.tokens - now.body):
            price = draft.price(rest)
            if price.tokens <= now.tokens and price.framing <= now.framing:
                self._try(draft, rest, force=True)

    def _spend(self, drafts: Sequence[Draft]) -> None:
        ranked: defaultdict[tuple[float, int], list[int]] = defaultdict(list)
        for place, draft in enumerate(drafts):
            for rank, item in enumerate(draft.items):
                ranked[-priority_of(item, draft.section), place].append(rank)
        groups = [(drafts[place], ranks) for (_, place), ranks in sorted(ranked.items())]
        # Showing a section's last item frees its marker's tokens, so go round until nothing moves.
        while sum([self._admit(draft, ranks) for draft, ranks in groups]):
            pass
        for draft, ranks in groups:
            self._upgrade(draft, ranks)

    def _admit(self, draft: Draft, ranks: list[int]) -> int:
        """Show as many of `ranks` as fit, and return how many that was."""
        before = len(draft.chosen)
        if before == len(draft.items):
            return 0
        section = draft.section
        room = min(self.room["total"], self.room[section.role], self.room[cap_name(section.name)])
        every = _cheapest(draft, ranks, room + draft.now.tokens - draft.now.body)
        if not (every and self._try(draft, every)):
            for rank in ranks:
                if one := _cheapest(draft, (rank,), sys.maxsize):
                    self._try(draft, one)
                elif section.contiguous and rank not in draft.chosen:
                    break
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
        more = price.tokens - draft.now.tokens
        framed = more + price.framing - draft.now.framing
        room, role, cap = self.room, draft.section.role, cap_name(draft.section.name)
        if not force and more > room[cap]:
            return False
        if not force and (framed > room["total"] or more > room[role]):
            self.pinched = True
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
        largest = max(within, key=lambda draft: draft.now.tokens)
        return BudgetError(largest.section.name, largest.now.tokens, limit, name, minimum)


def _cheapest(draft: Draft, ranks: Sequence[int], most: int) -> Picks:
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
