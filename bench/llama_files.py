"""Makes GGUF files, of a Hugging Face folder or of random weights, for benchmarks and tests."""

import ctypes
import importlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

gguf = importlib.import_module("gguf")

Config = dict[str, Any]
# The shape of Llama 3.2 1B, but for its vocabulary.
BILLION = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}


def random_weights(config: Config) -> Iterator[tuple[str, torch.Tensor]]:
    torch.manual_seed(0)
    width, inner = config["hidden_size"], config["intermediate_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for k in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{k}.{name}": shape for name, shape in layer.items()}
    for name, shape in shapes.items():
        values = (
            torch.rand(shape) + 0.5 if len(shape) == 1 else torch.randn(shape) / shape[1] ** 0.5
        )
        yield f"model.{name}.weight", values.bfloat16()


def add_tokenizer(writer: Any, folder: Path, config: Config) -> None:
    """SmolLM2's kind."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    controls = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if k in controls else 1 for k in range(len(vocabulary))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    )


def write_gguf(folder: Path, path: Path, shape: Config | None = None, kind: str = "BF16") -> None:
    """With a `shape`, the weights are random. Every matrix is of that kind."""
    config = json.loads((folder / "config.json").read_text()) | (shape or {})
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    stored = {} if shape else safetensors.torch.load_file(folder / "model.safetensors")
    for name, weight in random_weights(config) if shape else stored.items():
        if count := heads.get(
            name.split(".")[-2]
        ):  # The features that turn together are neighbours.
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        own = gguf.GGMLQuantizationType[kind if weight.dim() == 2 else "F32"]
        data = gguf.quantize(weight.float().numpy(), own)
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight", ".bias"]), data, raw_dtype=own
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_file(folder: Path, kind: str, is_large: bool = False) -> Path:
    """It is kept in the folder. llama.cpp quantises it, so it has that one's usual mix of types."""
    path = folder / f"{'billion' if is_large else 'model'}-{kind}.gguf"
    draft = path.with_suffix(".partial")
    if path.exists():
        return path
    if kind == "BF16":
        write_gguf(folder, draft, BILLION if is_large else None)
    else:
        llama_cpp = importlib.import_module("llama_cpp")
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        source = gguf_file(folder, "BF16", is_large)
        if llama_cpp.llama_model_quantize(bytes(source), bytes(draft), ctypes.byref(options)) != 0:
            raise RuntimeError(f"llama.cpp could not make {path}")
    return draft.rename(path)
