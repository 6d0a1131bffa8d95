"""A scripted model on loopback that speaks Chat Completions, Responses and Anthropic's Messages.

    with FakeModel(Say(status=429), "not JSON", plan()) as server:
        strategist.call(state(), server.model())    # or server.model("anthropic")
        cli("call", "strategist", path, *server.flags())
        server.requests[-1].body

Each request takes the next step, and the last step repeats. A step is a `Say`, text, a dict to
send as JSON text, or a function from the `Request` to any of these. While the server runs, the
providers' variables are out of the environment, so no test can use a real key or host.
"""

import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from unittest import mock

from tradebrief import count_tokens
from tradebrief.llm import Model

APIS = ("chat", "responses", "anthropic")


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments) pairs."""
    ending: str = "done"
    """Or refused, filtered or cut_off."""
    usage: str = "full"
    """Or bare (no details), null (null details) or none."""
    input_tokens: int | None = None
    """What to report, in place of a true count."""
    cached: int = 0
    written: int = 0
    status: int = 200
    hang: bool = False
    raw: bytes | None = None
    """The whole body."""
    edit: object = None
    """A function that changes the API's answer in place before it is sent."""


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """All that the messages say, in order."""
        return "".join(_said([self.body.get(key) for key in ("system", "messages", "input")]))


def _said(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from _said(part)
    elif isinstance(value, dict):
        yield from _said([value.get(key) for key in ("content", "text", "output")])


class FakeModel:
    def __init__(self, *steps):
        self.steps = list(steps)
        self.requests = []
        self.counts = []
        """Requests to the count endpoints, which answer with one and a half times our count."""
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self):
        ours = ("OPENAI_", "ANTHROPIC_")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        direct = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        self._environment = mock.patch.dict(os.environ, kept | direct, clear=True)
        self._environment.start()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._environment.stop()

    def model(self, api="chat", name="fake", **changes):
        settings = {"base_url": self.url, "api": api, "window": 100_000, "retries": 0}
        return Model(name, **settings | changes)

    def flags(self):
        return ["--model", "fake", "--base-url", self.url, "--window", "100000", "--retries", "0"]

    def answer(self, request):
        if request.path.endswith(("/input_tokens", "/count_tokens")):
            self.counts.append(request)
            return 200, {"input_tokens": count_tokens(request.text) * 3 // 2}
        with self._lock:
            step = self.steps[min(len(self.requests), len(self.steps) - 1)]
            self.requests.append(request)
        step = step(request) if callable(step) else step
        step = json.dumps(step) if isinstance(step, dict) else step
        say = Say(step) if isinstance(step, str) else step
        if say.hang:
            self._closing.wait(30)
        if say.raw is not None:
            return say.status, say.raw
        write = _WRITERS.get(request.path)
        if say.status != 200 or write is None:
            return say.status if write else 404, {"error": {"message": say.text or "it failed"}}
        read = count_tokens(request.text) + 11 if say.input_tokens is None else say.input_tokens
        body, usage, details = write(say, read, count_tokens(say.text) + 1)
        if say.edit:
            say.edit(body)
        details = {"full": details, "null": dict.fromkeys(details)}.get(say.usage, {})
        reported = {} if say.usage == "none" else {"usage": usage | details}
        return 200, {"id": "reply-1", "model": request.body["model"], **body, **reported}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, answer = self.server.fake.answer(Request(self.path, headers, body))
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The client timed out.

    def log_message(self, *_):
        pass


def _calls(say):
    for place, (name, arguments) in enumerate(say.calls):
        yield f"id{place}", name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def _openai_usage(say, names, counts):
    details = {"cached_tokens": say.cached, "cache_write_tokens": say.written}
    given, made = (f"{name}_tokens" for name in names)
    return (
        {given: counts[0], made: counts[1], "total_tokens": sum(counts)},
        {f"{given}_details": details, f"{made}_details": {"reasoning_tokens": 1}},
    )


def _chat(say, *counts):
    message = {"role": "assistant", "content": say.text or None}
    if say.ending == "refused":
        message |= {"content": None, "refusal": say.text}
    if say.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in _calls(say)
        ]
    reasons = {"cut_off": "length", "filtered": "content_filter"}
    reason = reasons.get(say.ending, "tool_calls" if say.calls else "stop")
    choice = {"index": 0, "message": message, "finish_reason": reason}
    body = {"object": "chat.completion", "created": 0, "choices": [choice]}
    return body, *_openai_usage(say, ("prompt", "completion"), counts)


def _responses(say, *counts):
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if say.ending == "refused":
        part = {"type": "refusal", "refusal": say.text}
    output = [{"type": "reasoning", "id": "rs", "summary": []}]
    output += [{"type": "message", "role": "assistant", "content": [part]}] * bool(say.text)
    output += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in _calls(say)
    ]
    body = {"object": "response", "status": "completed", "output": output, "error": None}
    if reason := {"cut_off": "max_output_tokens", "filtered": "content_filter"}.get(say.ending):
        body |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return body, *_openai_usage(say, ("input", "output"), counts)


def _anthropic(say, read, made):
    content = [{"type": "thinking", "thinking": "{}", "signature": "s"}]
    content += [{"type": "text", "text": say.text}] * bool(say.text)
    content += [
        {"type": "tool_use", "id": f"id{place}", "name": name, "input": arguments}
        for place, (name, arguments) in enumerate(say.calls)
    ]
    reasons = {"cut_off": "max_tokens", "refused": "refusal", "filtered": "refusal"}
    reason = reasons.get(say.ending, "tool_use" if say.calls else "end_turn")
    return (
        {"type": "message", "role": "assistant", "content": content, "stop_reason": reason},
        {"input_tokens": read - say.cached - say.written, "output_tokens": made},
        {
            "cache_read_input_tokens": say.cached,
            "cache_creation_input_tokens": say.written,
            "output_tokens_details": {"thinking_tokens": 1},
        },
    )


_WRITERS = {"/v1/chat/completions": _chat, "/v1/responses": _responses, "/v1/messages": _anthropic}
