"""OTLP export, against receivers that the tests start on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from recorded import make_prompt

from tradebrief.cli.otlp import exporting
from tradebrief.telemetry import export, observe
from tradebrief.testing import synthetic_state

BOTH = {"/v1/traces", "/v1/metrics"}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, self.headers, body))
        self.send_response(self.server.statuses.get(self.path, 200))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name.startswith(("OTEL_", "TRACEPARENT")):
            monkeypatch.delenv(name)


@pytest.fixture
def receiver(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.statuses = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        monkeypatch.setenv("OTEL_BSP_EXPORT_TIMEOUT", "60000")
        yield server
        server.shutdown()


def build():
    with exporting():
        return observe("strategist", make_prompt)


def received(server, path, kind):
    return [kind.FromString(body) for posted, _, body in server.posts if posted == path]


def test_spans_and_metrics_arrive(receiver, monkeypatch, capsys):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "desk")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=quant")
    monkeypatch.setenv("TRACEPARENT", f"00-{'ab' * 16}-{'cd' * 8}-01")
    before = trace.get_tracer_provider()
    prompt = build()
    [traces] = received(receiver, "/v1/traces", ExportTraceServiceRequest)
    resource = traces.resource_spans[0]
    spans = {span.name: span for span in resource.scope_spans[0].spans}
    assert spans.keys() == {"prompt strategist", *(f"section {e.name}" for e in prompt.sections)}
    assert {span.trace_id.hex() for span in spans.values()} == {"ab" * 16}
    assert spans["prompt strategist"].parent_span_id.hex() == "cd" * 8
    service = {a.key: a.value.string_value for a in resource.resource.attributes}["service.name"]
    assert service == "desk"
    [metrics] = received(receiver, "/v1/metrics", ExportMetricsServiceRequest)
    by_name = {m.name: m for m in metrics.resource_metrics[0].scope_metrics[0].metrics}
    assert by_name["tradebrief.prompt.tokens"].histogram.data_points[0].sum == prompt.tokens.total
    assert all(headers["x-team"] == "quant" for _, headers, _ in receiver.posts)
    assert trace.get_tracer_provider() is before
    assert capsys.readouterr() == ("", "")


def test_the_build_command_exports_its_ledger_and_no_text(receiver, cli):
    done = cli("build", "strategist", "-", "--json", stdin=json.dumps(synthetic_state()).encode())
    prompt = json.loads(done.out)
    [traces] = received(receiver, "/v1/traces", ExportTraceServiceRequest)
    names = {span.name for span in traces.resource_spans[0].scope_spans[0].spans}
    assert names > {"prompt strategist", *(f"section {s['name']}" for s in prompt["sections"])}
    assert any(name.startswith("retrieval ") for name in names)
    sent = b"".join(body for _, _, body in receiver.posts)
    lines = [line for message in prompt["messages"] for line in message["content"].splitlines()]
    assert [line for line in lines if len(line) > 20 and line.encode() in sent] == []


@pytest.mark.parametrize(
    ("name", "value", "paths", "complaint"),
    [
        ("OTEL_METRICS_EXPORTER", "none", {"/v1/traces"}, ""),
        ("OTEL_TRACES_EXPORTER", "None", {"/v1/metrics"}, ""),
        ("OTEL_SDK_DISABLED", "TRUE", set(), ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", set(), "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", set(), "http/json is not supported"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", {"/v1/metrics"}, "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", " HTTP/protobuf", BOTH, ""),
        ("OTEL_TRACES_EXPORTER", "console", {"/v1/metrics"}, '"name": "prompt strategist"'),
        ("OTEL_METRICS_EXPORTER", "otlp, console", BOTH, '"name": "tradebrief.prompt.tokens"'),
        ("OTEL_TRACES_EXPORTER", "zipkin,otlp", BOTH, "=zipkin is not supported"),
        ("OTEL_METRICS_EXPORTER", "prometheus", {"/v1/traces"}, "use otlp or console or none"),
        ("OTEL_LOGS_EXPORTER", "otlp", BOTH, "use none"),
        ("OTEL_SDK_DISABLED", "1", BOTH, "use true or false"),
        ("OTEL_PROPAGATORS", "b3", BOTH, "use tracecontext"),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "EVENT_ONLY", BOTH, "span_only"),
        ("OTEL_CONFIG_FILE", "otel.yaml", BOTH, "without effect here: OTEL_CONFIG_FILE"),
        ("OTEL_TRACES_SAMPLER", "always_off", {"/v1/metrics"}, ""),
        ("OTEL_TRACES_SAMPLER", "sometimes", BOTH, "sometimes"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret", BOTH, "a header is malformed"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", {"/v1/metrics"}, "check the OTEL_* variables"),
    ],
)
def test_variables_choose_what_is_sent(
    receiver, monkeypatch, capsys, name, value, paths, complaint
):
    monkeypatch.setenv(name, value)
    assert build().messages == make_prompt().messages
    assert {path for path, _, _ in receiver.posts} == paths
    output, errors = capsys.readouterr()
    assert not output
    assert "secret" not in errors
    assert complaint in errors if complaint else not errors


@pytest.mark.parametrize("variables", [{}, {"OTEL_SERVICE_NAME": "desk"}])
def test_no_exporter_is_made_unless_one_is_asked_for(monkeypatch, variables):
    made = []
    monkeypatch.setattr(export, "_providers", lambda asked, _: made.append(asked) or {})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    build()
    assert made == []


def test_a_receiver_of_traces_alone_still_gets_them(receiver, capsys):
    receiver.statuses["/v1/metrics"] = 404
    build()
    assert received(receiver, "/v1/traces", ExportTraceServiceRequest)
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("tradebrief: warning: some metrics were not exported")


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "never answers"])
def test_a_dead_collector_neither_breaks_nor_holds_the_process(listening):
    code = """
from tradebrief import Budget, Section, fit, telemetry
from tradebrief.cli.otlp import exporting

with exporting():
    telemetry.observe("judge", lambda: fit([Section("a", ["b"])], Budget(50, counter=len)))
    print("built")
"""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{dead.getsockname()[1]}",
            # Were the process to wait for the exporter, it would outlast the timeout below.
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
        }
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
    assert done.stdout == "built\n"
    assert [line.partition(" were not exported")[0] for line in done.stderr.splitlines()] == [
        "tradebrief: warning: some traces",
        "tradebrief: warning: some metrics",
    ]
