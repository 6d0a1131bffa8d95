"""One section while it is being fitted: what each choice costs, and the text it gives."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tradebrief.prompts.budget import MESSAGE_FRAMING
from tradebrief.prompts.counting import Counter
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.section import Form, Item, Message, Section
from tradebrief.prompts.text import valid_utf8


class Rung(NamedTuple):
    """One rendered form of an item. Rungs sort cheapest first."""

    tokens: int
    depth: int
    """0 for the fullest form."""
    text: str
    messages: tuple[Message, ...] = ()


class Draft:
    """A section with a rung chosen for each item that is shown so far."""

    def __init__(self, section: Section, items: list[Item], repeats: int, counter: Counter) -> None:
        self.section = section
        self.items = items
        self.repeats = repeats
        self.counter = counter
        self.size = sum([item.count for item in items])
        self.withheld = sum([omission.count for omission in section.withheld])
        self.is_conversation = bool(items) and isinstance(items[0].forms[0], tuple)
        self.opens_message = True
        self._ladders: dict[int, list[Rung]] = {}
        self._frames: dict[tuple[int, int], int] = {}
        self.clear()

    def clear(self) -> None:
        self.chosen: dict[int, Rung] = {}
        self.shown = self.body = self.messages = 0
        self.tokens = self.framing = 0

    def ladder(self, rank: int) -> list[Rung]:
        """The forms of an item that the item cap allows, fullest first."""
        ladder = self._ladders.get(rank)
        if ladder is None:
            ladder = self.rungs(rank)
            if (cap := self.section.item_cap) is not None:
                ladder = [rung for rung in ladder if rung.tokens <= cap]
            self._ladders[rank] = ladder
        return ladder

    def rungs(self, rank: int) -> list[Rung]:
        return [self._render(form, depth) for depth, form in enumerate(self.items[rank].forms)]

    def _render(self, form: Form, depth: int) -> Rung:
        if isinstance(form, tuple):
            messages = tuple(map(_clean, form))
            return Rung(sum(count_message(m, self.counter) for m in messages), depth, "", messages)
        text = valid_utf8(form if isinstance(form, str) else form()).rstrip("\n") + "\n"
        return Rung(self.counter(text), depth, text)

    def price(self, picks: Sequence[tuple[int, Rung]]) -> tuple[int, int, int, int, int]:
        """The section's tokens, framing, shown, body and messages if `picks` were taken."""
        shown, body, messages, ranks = self.shown, self.body, self.messages, len(self.chosen)
        for rank, rung in picks:
            if (old := self.chosen.get(rank)) is None:
                shown += self.items[rank].count
                ranks += 1
            else:
                body -= old.tokens
                messages -= len(old.messages)
            body += rung.tokens
            messages += len(rung.messages)
        frame = self._frames.get((shown, ranks))
        if frame is None:
            texts = self._top(shown), self._bottom(shown, ranks)
            frame = self._frames[shown, ranks] = sum([self.counter(t) for t in texts if t])
        has_text = frame > 0 or (ranks > 0 and not self.is_conversation)
        framing = MESSAGE_FRAMING * (messages + (has_text and self.opens_message))
        return body + frame, framing, shown, body, messages

    def take(
        self, picks: Sequence[tuple[int, Rung]], price: tuple[int, int, int, int, int]
    ) -> None:
        self.chosen.update(picks)
        self.tokens, self.framing, self.shown, self.body, self.messages = price

    def _top(self, shown: int) -> str:
        section = self.section
        if not shown:
            return ""
        title = section.title
        if title and section.counted:
            rows = (o.count for o in section.withheld if o.kind.startswith(section.kind))
            total = self.size + sum(rows)
            title += f" ({shown})" if shown == total else f" ({shown} of {total})"
        lines = (f"## {title}" if title else "", section.header)
        return valid_utf8("".join([f"{line}\n" for line in lines if line]))

    def _bottom(self, shown: int, ranks: int) -> str:
        section = self.section
        lines = [str(omission) for omission in section.withheld if omission.count]
        if shown < self.size:
            marker = str(Omission(self.size - shown, section.kind, section.pointer))
            lines.insert(0, f"{marker} {section.tail(ranks)}" if section.tail else marker)
        return valid_utf8("".join([f"{line}\n" for line in lines]))

    def render(self) -> tuple[str, list[Message]]:
        """The section's text, and after it the messages of a conversation."""
        order = sorted([(self.items[rank].order, rank) for rank in self.chosen])
        rungs = [self.chosen[rank] for _, rank in order]
        body = "".join([rung.text for rung in rungs])
        text = self._top(self.shown) + body + self._bottom(self.shown, len(rungs))
        return text, [message for rung in rungs for message in rung.messages]


def count_message(message: Message, counter: Counter) -> int:
    """The tokens of a message's content and of any tool calls, without framing."""
    rest = {key: value for key, value in message.items() if key not in ("role", "content")}
    tokens = counter(message.get("content") or "")
    return tokens + counter(json.dumps(rest, sort_keys=True)) if rest else tokens


def _clean(message: Message) -> Message:
    content = message.get("content")
    return {**message, "content": valid_utf8(content)} if content else dict(message)
