"""Scrubbing credentials from a finished section."""

from dataclasses import replace
from functools import partial

from tradebrief.data.secrets import scrub
from tradebrief.prompts.dedupe import items_of
from tradebrief.prompts.section import Form, Section


def scrubbed(section: Section) -> Section:
    """A section of text with every form of its items scrubbed."""
    items = items_of(section)
    return replace(section, items=[i.but(*[partial(_render, f) for f in i.forms]) for i in items])


def _render(form: Form) -> str:
    return scrub(str(form() if callable(form) else form))
