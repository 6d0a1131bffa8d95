"""Serve a Hugging Face chat model on loopback, greedily, for `tradebrief eval` on a small CPU.

    python benchmarks/torch_server.py HuggingFaceTB/SmolLM2-360M-Instruct --port 8080

For machines whose llama.cpp is built without AVX, and so is many times slower than PyTorch. It
ignores every setting but max_tokens, and has no structured output: pass --no-structured.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, DynamicCache

MOST_GUESSED = 10


def pack(layer: torch.nn.Linear) -> None:
    """Lay the weights out for oneDNN once, which is three times faster on a few tokens."""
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
        AttentionInterface.register("grouped", attend)
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="grouped"
        )
        for layer in self.model.modules():
            if isinstance(layer, torch.nn.Linear):
                pack(layer)
        self.cache = DynamicCache()
        self.cached: list[int] = []

    @torch.inference_mode()
    def following(self, tokens: list[int], last: int) -> list[int]:
        """The likeliest token after each of the `last` ones. A prefix seen last time is free."""
        known = shared(self.cached, tokens[:-last])
        if not known:
            self.cache = DynamicCache()
        elif known < len(self.cached):
            self.cache.crop(known - len(self.cached))
        self.cached, fresh = tokens, torch.tensor([tokens[known:]])
        logits = self.model(fresh, past_key_values=self.cache, logits_to_keep=last).logits
        return logits[0].argmax(-1).tolist()

    def complete(self, messages: list[dict[str, str]], most: int) -> dict[str, Any]:
        text = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        prompt, end = self.tokenizer.encode(text), self.tokenizer.eos_token_id
        reply: list[int] = []
        while len(reply) < most and end not in reply:
            guess = guessed(prompt + reply) if reply else []
            chosen = self.following(prompt + reply + guess, len(guess) + 1)
            # Only the guesses that the model itself makes are kept, so the text is plain greedy.
            reply += chosen[: shared(guess, chosen) + 1]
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
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    chat = Chat(args.model)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(chat.complete(request["messages"], request["max_tokens"])).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    server = HTTPServer(("127.0.0.1", args.port), Handler)
    print(f"Serving {args.model} at http://127.0.0.1:{args.port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
