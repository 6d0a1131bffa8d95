"""Sections for agents of any shape, from dicts, pydantic models, DataFrames or CSV text."""

from tradebrief.prompts.sections.bars import series
from tradebrief.prompts.sections.fields import record
from tradebrief.prompts.sections.history.conversation import conversation, question
from tradebrief.prompts.sections.news import dated
from tradebrief.prompts.sections.rows import table
from tradebrief.prompts.sections.writing import instructions, prose, reply_schema
from tradebrief.prompts.text import cell, clip, fence

__all__ = [
    "cell",
    "clip",
    "conversation",
    "dated",
    "fence",
    "instructions",
    "prose",
    "question",
    "record",
    "reply_schema",
    "series",
    "table",
]
