"""Spans, metrics and run records: where the tokens went, what was left out, and whether it hurt."""

from tradebrief.telemetry.replies import Outcome, Status, Usage
from tradebrief.telemetry.spans import ModelCall, model_span, observe, retrieval_span, use_providers

__all__ = [
    "ModelCall",
    "Outcome",
    "Status",
    "Usage",
    "model_span",
    "observe",
    "retrieval_span",
    "use_providers",
]
