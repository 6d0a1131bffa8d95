"""Measuring what prompts keep, and how a model does on them."""

from tradebrief.evaluation.facts import Fact
from tradebrief.evaluation.listing import facts_of
from tradebrief.evaluation.readback import read_back
from tradebrief.evaluation.scoring import Fidelity, fidelity

__all__ = ["Fact", "Fidelity", "facts_of", "fidelity", "read_back"]
