"""OTLP/HTTP providers from the standard `OTEL_*` variables, for a process that has no host."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from tradebrief.telemetry.spans import use_providers

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

_GRACE_MILLISECONDS = 2_000


@contextmanager
def export_from_environment(complain: Callable[[str], None]) -> Iterator[None]:
    """Export the block's telemetry if the environment asks. Trouble only goes to `complain`."""
    asked = [signal for signal in ("traces", "metrics") if _is_asked(signal)]
    with ExitStack() as stack:
        if asked:
            trouble = _Trouble()
            logger = logging.getLogger("opentelemetry")
            logger.addHandler(trouble)
            stack.callback(logger.removeHandler, trouble)
            providers = _providers(asked, complain)
            stack.callback(_flush, providers, trouble, complain)
            stack.enter_context(use_providers(providers.get("traces"), providers.get("metrics")))
            stack.enter_context(_under_traceparent())
        yield


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}".upper(), "").strip().lower()


def _otlp_setting(signal: str, name: str) -> str:
    return _setting(f"exporter_otlp_{signal}_{name}") or _setting(f"exporter_otlp_{name}")


def _is_asked(signal: str) -> bool:
    if _setting("sdk_disabled") == "true":
        return False
    if exporters := _setting(f"{signal}_exporter"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(_otlp_setting(signal, "endpoint"))


def _providers(asked: list[str], complain: Callable[[str], None]) -> dict[str, Any]:
    providers = {}
    for signal in asked:
        if _otlp_setting(signal, "protocol") == "grpc":
            remedy = "set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and use the HTTP port"
            complain(f"{signal} are not exported over gRPC; {remedy}")
            continue
        try:
            providers[signal] = (_tracers if signal == "traces" else _meters)(_resource())
        except Exception as error:  # noqa: BLE001 (the SDK raises bare Exception on bad settings)
            complain(f"{signal} are not exported; check the OTEL_* variables: {error}")
    return providers


def _resource() -> "Resource":
    from opentelemetry.sdk.resources import Resource

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        return resource.merge(Resource({"service.name": "tradebrief"}))
    return resource


def _tracers(resource: "Resource") -> object:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def _meters(resource: "Resource") -> object:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    return MeterProvider([reader], resource, shutdown_on_exit=False)


@contextmanager
def _under_traceparent() -> Iterator[None]:
    """Nest under the trace of a parent process that passed `TRACEPARENT`."""
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    token = context.attach(TraceContextTextMapPropagator().extract(carrier, context.get_current()))
    try:
        yield
    finally:
        context.detach(token)


class _Trouble(logging.Handler):
    """Keeps each exporter's first complaint, where logging would print one for every retry."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first: dict[str, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        signal = "metrics" if "metric" in record.name else "traces"
        if ".export" in record.name or "_shared_internal" in record.name:
            self.first.setdefault(signal, record.getMessage())


def _flush(providers: dict[str, Any], trouble: _Trouble, complain: Callable[[str], None]) -> None:
    """Send what is left, but wait neither for retries nor past the grace period."""
    given = _setting("bsp_export_timeout")
    grace = (int(given) if given.isdecimal() else _GRACE_MILLISECONDS) / 1000
    deadline = time.monotonic() + grace
    threads = {s: threading.Thread(target=p.shutdown, daemon=True) for s, p in providers.items()}
    for thread in threads.values():
        thread.start()
    for signal, thread in threads.items():
        while thread.is_alive() and signal not in trouble.first and time.monotonic() < deadline:
            thread.join(0.01)
        if thread.is_alive() or signal in trouble.first:
            reason = trouble.first.get(signal, f"the collector did not answer in {grace:g} s")
            complain(f"some {signal} were not exported: {reason}")
