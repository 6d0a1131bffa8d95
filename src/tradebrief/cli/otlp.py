"""Export over OTLP/HTTP for the length of a command, when the `OTEL_*` variables ask for it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exporting() -> Iterator[None]:
    """Send the block's spans and metrics. Trouble costs one line on standard error, no more."""
    if not any(name.startswith("OTEL_") for name in os.environ):
        yield
        return
    from tradebrief.telemetry.export import export_from_environment

    with export_from_environment(_complain):
        yield


def _complain(problem: str) -> None:
    print(f"tradebrief: warning: {problem}", file=sys.stderr)
