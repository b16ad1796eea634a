"""Writes a two-layer Llama with random weights and no tokenizer: `tiny_llama.py FILE.gguf`."""

import importlib
import sys

import numpy as np

WIDTH, HIDDEN, HEADS, LAYERS, WORDS = 256, 512, 4, 2, 512


def main() -> None:
    # It is installed only where this runs.
    writer = importlib.import_module("gguf").GGUFWriter(sys.argv[1], "llama")
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(WORDS)
    writer.add_tokenizer_model("none")

    random = np.random.default_rng(0)
    matrices = {"token_embd": (WORDS, WIDTH), "output": (WORDS, WIDTH)}
    norms = ["output_norm"]
    for layer in range(LAYERS):
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
        for name in ["q", "k", "v", "output"]:
            matrices[f"blk.{layer}.attn_{name}"] = (WIDTH, WIDTH)
        matrices[f"blk.{layer}.ffn_gate"] = (HIDDEN, WIDTH)
        matrices[f"blk.{layer}.ffn_up"] = (HIDDEN, WIDTH)
        matrices[f"blk.{layer}.ffn_down"] = (WIDTH, HIDDEN)
    for name, shape in matrices.items():
        weights = random.normal(0, 0.02, shape).astype(np.float16)
        writer.add_tensor(f"{name}.weight", weights)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main()
