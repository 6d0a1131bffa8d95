"""Synthetic documents and histories of any size, for the assistant's tests."""

import random
from functools import cache

QUESTION = "How long is the cooling-off period after a margin call, and what do we hold?"
ANSWER = "After a margin call the cooling-off period lasts 37 hours."

_WORDS = (
    "order venue fill price margin account request field limit stream balance trade client period "
    "market value signal position report update key cancel quote depth rate time call long hold"
)


def filler(paragraphs, seed=0):
    """Paragraphs of about 70 tokens that share most of the question's words, but not its sense."""
    draw, words = random.Random(seed), _WORDS.split()

    def sentence():
        return " ".join(draw.choices(words, k=13)).capitalize() + "."

    return [" ".join(sentence() for _ in range(5)) for _ in range(paragraphs)]


@cache
def manual(paragraphs, *, hide_in="API reference"):
    """An llms-full.txt with the answer in the middle of one section."""
    parts = [
        "# Acme Exchange",
        "> Acme is a synthetic venue.",
        "Version: 2.4\nGenerated: 2023-11-05",
    ]
    headings = ("Changelog", "Overview", "Billing", "API reference", "Examples", "Deprecated")
    for seed, heading in enumerate(headings):
        body = filler(paragraphs // len(headings), seed)
        body[0] = f"This part is the {heading} of Acme. {body[0]}"
        if heading == hide_in:
            body[len(body) // 2] += f" {ANSWER}"
        parts += [f"## {heading}", *body]
    return "\n\n".join(parts)


def chat(turns):
    return [
        {"role": role, "content": f"{label} {number}: how the desk stood at that hour."}
        for number in range(turns)
        for role, label in (("user", "Question"), ("assistant", "Answer"))
    ]


def text_of(prompt):
    return "\n".join(message["content"] for message in prompt.messages)
