"""Serve a small Hugging Face chat model on loopback, behind OpenAI's Chat Completions.

    pip install llguidance torch transformers
    python examples/local_model.py HuggingFaceTB/SmolLM2-360M-Instruct --port 8080

Enough of a server to try `tradebrief call` and `tradebrief eval` on a CPU, with no key. Decoding
is greedy. Of the settings it obeys only max_tokens, frequency_penalty and a JSON Schema.
"""

import argparse
import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, DynamicCache

MOST_GUESSED = 10
# A small model that may pad its JSON with white space often never stops.
ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def load(name: str) -> torch.nn.Module:
    """The model, laid out for a CPU that reads a few tokens at a time."""
    AttentionInterface.register("grouped", attend)
    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    model = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.bfloat16 if native else torch.float32, attn_implementation="grouped"
    )
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and torch.backends.mkldnn.is_available():
            pack(layer)
    return model


def pack(layer: torch.nn.Linear) -> None:
    """Lay the weights out for oneDNN once, and not on every call."""
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), MOST_GUESSED)
    layer.forward = lambda x: torch.ops.mkldnn._linear_pointwise(
        x, weight, layer.bias, "none", [], ""
    )


def attend(_: object, query: Any, key: Any, value: Any, *__: object, **options: Any) -> Any:
    """Causal attention that does not copy the keys for each head that shares them."""
    new, every = query.shape[2], key.shape[2]
    mask = None if new == every else torch.ones(new, every, dtype=torch.bool).tril(every - new)
    heads = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=mask is None, scale=options["scaling"], enable_gqa=True
    )
    return heads.transpose(1, 2).contiguous(), None


class Chat:
    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = load(name)
        self.vocabulary = from_tokenizer(self.tokenizer, self.model.config.vocab_size)
        self.cache = DynamicCache()
        self.cached: list[int] = []

    @torch.inference_mode()
    def scores(self, tokens: list[int], last: int) -> torch.Tensor:
        """The logits after each of the `last` tokens. A prefix seen last time is free."""
        known = shared(self.cached, tokens[:-last])
        if not known:
            self.cache = DynamicCache()
        elif known < len(self.cached):
            self.cache.crop(known - len(self.cached))
        self.cached, fresh = tokens, torch.tensor([tokens[known:]])
        # By position, because the cache's keyword differs between versions of transformers.
        return self.model(fresh, None, None, self.cache, logits_to_keep=last).logits[0]

    def chooser(self, request: dict[str, Any]) -> Callable[[torch.Tensor], int]:
        """Picks each token of one reply: the likeliest that the schema allows, less its penalty."""
        matcher = None
        if wanted := (request.get("response_format") or {}).get("json_schema"):
            grammar = LLMatcher.grammar_from_json_schema(wanted["schema"], overrides=ONE_LINE)
            matcher = LLMatcher(self.vocabulary, grammar)
            if matcher.is_error():
                raise ValueError(matcher.get_error())
        penalties = torch.zeros(self.model.config.vocab_size)

        def choose(logits: torch.Tensor) -> int:
            logits = logits - penalties
            if matcher:
                allowed = torch.frombuffer(
                    bytearray(matcher.compute_logit_bias()), dtype=torch.uint8
                )
                logits[allowed == 0] = -torch.inf
            token = int(logits.argmax())
            penalties[token] += request.get("frequency_penalty") or 0
            if matcher:
                matcher.consume_token(token)
            return token

        return choose

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        text = self.tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True, tokenize=False
        )
        prompt = self.tokenizer.encode(text, add_special_tokens=False)  # The template has them.
        most, end = request["max_tokens"], self.tokenizer.eos_token_id
        choose = self.chooser(request)
        reply: list[int] = []
        while len(reply) < most and end not in reply:
            guess = guessed(prompt + reply) if reply else []
            scores = self.scores(prompt + reply + guess, len(guess) + 1)
            # Only the guesses that the model itself makes are kept, so the text is plain greedy.
            for logits, expected in zip(scores, [*guess, None], strict=True):
                reply.append(choose(logits))
                if reply[-1] != expected or reply[-1] == end:
                    break
        stopped = end in reply[:most]
        reply = reply[: reply.index(end) if stopped else most]
        message = {"role": "assistant", "content": self.tokenizer.decode(reply)}
        return {
            "choices": [{"message": message, "finish_reason": "stop" if stopped else "length"}],
            "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(reply)},
        }


def shared(first: list[int], second: list[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def guessed(tokens: list[int]) -> list[int]:
    """What followed the last time that the text ended this way. Answers mostly copy."""
    for size in (3, 2, 1):
        for end in range(len(tokens) - 1, size, -1):
            if tokens[end - size : end] == tokens[-size:]:
                return tokens[end : end + MOST_GUESSED]
    return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="a model's name on the Hugging Face hub, or a folder")
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    chat = Chat(args.model)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body = 200, chat.complete(request)
            except (KeyError, TypeError, ValueError) as error:
                status, body = 400, {"error": {"message": repr(error)}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    server = HTTPServer(("127.0.0.1", args.port), Handler)
    print(f"Serving {args.model} at http://127.0.0.1:{args.port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
