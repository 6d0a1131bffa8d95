"""Serve SmolLM2-Instruct on loopback behind an OpenAI-compatible API, with llama.cpp.

    pip install gguf huggingface_hub safetensors torch    # and llama.cpp, as from conda-forge
    python examples/local_model.py --size 360M --port 8080

The first run fetches the publisher's weights and writes them as a GGUF file. It then becomes
`llama-server`, so one signal stops it, and passes on any flag that it does not know.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

WINDOW = 8192


def convert(name: str, target: Path) -> None:
    """Write a Llama-shaped model with SmolLM's tokenizer as 8-bit GGUF."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    source = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    shared_heads = config["num_key_value_heads"]

    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((source / "tokenizer.json").read_text(encoding="utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for key, tensor in load_file(source / "model.safetensors").items():
        weights = tensor.float().numpy()
        if count := {"q_proj": heads, "k_proj": shared_heads}.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where the checkpoint pairs a head's two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        renamed = names.get_name(key, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(renamed, weights)
        else:
            writer.add_tensor(renamed, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("--size", choices=("135M", "360M", "1.7B"), default="360M")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "tradebrief")
    args, more = parser.parse_known_args()
    if not (server := shutil.which("llama-server")):
        parser.error("llama-server is not on the PATH; install llama.cpp")

    name = f"HuggingFaceTB/SmolLM2-{args.size}-Instruct"
    file = args.cache / f"SmolLM2-{args.size}-Instruct-Q8_0.gguf"
    if not file.exists():
        args.cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
            convert(name, Path(scratch) / file.name)
            (Path(scratch) / file.name).rename(file)

    flags = f"--model smollm2 --base-url http://127.0.0.1:{args.port}/v1 --window {WINDOW}"
    print(f"Call it with: {flags} --tokenizer {name}", flush=True)
    # One slot has the whole window, and keeps the last prompt so that a shared prefix is free.
    # On a CPU, flash attention reads a long prompt several times faster.
    settings = f"--host 127.0.0.1 --port {args.port} -c {WINDOW} --parallel 1 --flash-attn on"
    os.execv(server, [server, "--model", str(file), "--alias", "smollm2", *settings.split(), *more])


if __name__ == "__main__":
    main()
