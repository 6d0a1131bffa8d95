"""Matching the prompts of two runs, and what differs in each pair."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tradebrief.telemetry.decisions import Change, Decision, changes
from tradebrief.telemetry.records import Record

_MOST_EXAMPLES = 20


class Place(NamedTuple):
    """What two runs' records of the same input have in common."""

    role: str
    symbol: str | None
    line: int | None
    decision_time: str | None
    """Set only where there is no line."""


class Side(NamedTuple):
    """The few fields of a record that are needed to pair and compare it."""

    number: int
    """The record's position in its run."""
    digest: str
    status: str | None
    decision: Decision | None

    @property
    def failed(self) -> bool:
        return self.status not in (None, "valid")

    @property
    def known(self) -> bool:
        """Whether the record says what was decided. A reply that failed decided nothing."""
        return self.failed or self.decision is not None


class Pair(NamedTuple):
    place: Place
    a: Side
    b: Side

    @property
    def changes(self) -> list[Change]:
        """How the decision changed, as far as both records tell."""
        a, b = self.a, self.b
        if not (a.known and b.known) or (a.failed and b.failed):
            return []
        if a.failed or b.failed:
            return [Change("reply", a.status or "valid", b.status or "valid")]
        return changes(a.decision or {}, b.decision or {})


Sides = dict[Place, list[Side]]


def sides_of(records: Iterable[Record]) -> Sides:
    sides: Sides = defaultdict(list)
    for number, record in enumerate(records):
        if record.digest is not None:
            time = record.decision_time if record.line is None else None
            status = record.outcome.status if record.outcome else None
            side = Side(number, record.digest, status, record.decision)
            sides[Place(record.role, record.symbol, record.line, time)].append(side)
    return sides


def pair_up(old: Sides, new: Sides) -> list[Pair]:
    """The pairs, in the order of the first run."""
    pairs = [
        Pair(place, a, b)
        for place, sides in old.items()
        for a, b in _match(sides, new.get(place, []))
    ]
    return sorted(pairs, key=lambda pair: pair.a.number)


def _match(old: list[Side], new: list[Side]) -> Iterator[tuple[Side, Side]]:
    """Where one place has several prompts, equal ones pair first, and then the rest in order."""
    waiting: dict[str, deque[Side]] = defaultdict(deque)
    for side in new:
        waiting[side.digest].append(side)
    unmatched = []
    for side in old:
        if waiting[side.digest]:
            yield side, waiting[side.digest].popleft()
        else:
            unmatched.append(side)
    rest = sorted(side for sides in waiting.values() for side in sides)
    yield from zip(unmatched, rest, strict=False)


def decision_figures(pairs: list[Pair]) -> dict[str, Any] | None:
    """How many decisions changed, and how. None if neither run records any."""
    sides = [side for pair in pairs for side in (pair.a, pair.b) if side.status or side.known]
    if not any(side.decision is not None for side in sides) and not (
        sides and all(side.failed for side in sides)
    ):
        return None
    changed = [(pair, found) for pair in pairs if (found := pair.changes)]
    kinds = Counter(
        (change.topic.partition(" ")[0], change.a, change.b)
        for _, found in changed
        for change in found
    )
    return {
        "compared": sum(pair.a.known and pair.b.known for pair in pairs),
        "changed": len(changed),
        "changed_on_same_prompt": sum(pair.a.digest == pair.b.digest for pair, _ in changed),
        "one_sided": sum(pair.a.known != pair.b.known for pair in pairs),
        "kinds": [
            {"kind": kind, "a": a, "b": b, "count": count}
            for (kind, a, b), count in kinds.most_common()
        ],
        "examples": [
            {**pair.place._asdict(), "changes": [change._asdict() for change in found]}
            for pair, found in changed[:_MOST_EXAMPLES]
        ],
    }
