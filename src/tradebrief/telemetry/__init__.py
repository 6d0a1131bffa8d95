"""Spans, metrics and run records: where the tokens went, what was left out, and whether it hurt."""

from importlib import import_module
from typing import TYPE_CHECKING

from tradebrief.telemetry.replies import Outcome, Status, Usage
from tradebrief.telemetry.spans import ModelCall, model_span, observe, retrieval_span, use_providers

if TYPE_CHECKING:
    from tradebrief.telemetry.comparison import compare
    from tradebrief.telemetry.export import export_from_environment
    from tradebrief.telemetry.page import inspector_html, report_html
    from tradebrief.telemetry.records import Record, count_raw
    from tradebrief.telemetry.runs import append_records, read_records
    from tradebrief.telemetry.summary import summarize
else:
    # Every build imports this package, so what a build does not need loads on first use.
    _HOMES = {
        "export_from_environment": "export",
        "compare": "comparison",
        "inspector_html": "page",
        "report_html": "page",
        "summarize": "summary",
        "Record": "records",
        "count_raw": "records",
        "append_records": "runs",
        "read_records": "runs",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = [
    "ModelCall",
    "Outcome",
    "Record",
    "Status",
    "Usage",
    "append_records",
    "compare",
    "count_raw",
    "export_from_environment",
    "inspector_html",
    "model_span",
    "observe",
    "read_records",
    "report_html",
    "retrieval_span",
    "summarize",
    "use_providers",
]
