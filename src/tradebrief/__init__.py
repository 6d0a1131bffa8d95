"""Small, sharp prompts from a trading agent's raw state.

A prompt never exceeds its budget, never loses anything silently, and is the same bytes for the
same input.
"""

from tradebrief.prompts.budget import Budget
from tradebrief.prompts.counting import count_tokens
from tradebrief.prompts.errors import BudgetError, InputError, MissingExtraError, TradebriefError
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.prompts.section import Item, Section

__all__ = [
    "Budget",
    "BudgetError",
    "InputError",
    "Item",
    "MissingExtraError",
    "Prompt",
    "Role",
    "Section",
    "TradebriefError",
    "count_tokens",
    "fit",
]
