"""examples/llama on a tiny model of random weights. `scripts/test --models` tries a real one."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

sys.path.append(str(Path(__file__).parents[2] / "bench"))
llama_files = importlib.import_module("llama_files")

CONTROLS = ["<|im_start|>", "<|im_end|>"]
WORDS = [*CONTROLS, *"abcdefghijklmnopqrstuvwxyz_<|>12ĠĊ", "ab", "Ġab"]
CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 700,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
    "vocab_size": len(WORDS),
    "bos_token_id": 0,
    "eos_token_id": 1,
}


@pytest.fixture
def folder(tmp_path):
    weights = dict(llama_files.random_weights(CONFIG))
    weights["lm_head.weight"] = torch.randn(len(WORDS), 64).bfloat16()
    weights["lm_head.weight"][:2] = 0
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    steps = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
    tokenizer = {
        "added_tokens": [{"id": k, "content": x, "special": True} for k, x in enumerate(CONTROLS)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"vocab": {x: k for k, x in enumerate(WORDS)}, "merges": ["a b", "Ġ ab"]},
    }
    template = {"chat_template": "{{ '<|im_start|>system\nbe brief<|im_end|>\n' }}"}
    for name, content in {
        "config": CONFIG,
        "tokenizer": tokenizer,
        "tokenizer_config": template,
    }.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    return tmp_path


def logits(weights, tokens):
    def norm(x, name):
        return F.rms_norm(x, (64,), weights[f"{name}.weight"], 1e-5)

    def heads(x, name, turns=True):
        y = F.linear(x, weights[f"{name}_proj.weight"]).unflatten(1, (-1, 16)).transpose(0, 1)
        angles = torch.arange(len(x)).outer(1000 ** -(torch.arange(8) / 8)) * turns
        turned = torch.complex(*y.chunk(2, 2)) * torch.exp(1j * angles)
        return torch.cat([turned.real, turned.imag], 2)

    x = weights["model.embed_tokens.weight"][tokens]
    for own in ("model.layers.0.", "model.layers.1."):
        y = norm(x, own + "input_layernorm")
        parts = (heads(y, f"{own}self_attn.{part}", part != "v") for part in "qkv")
        y = F.scaled_dot_product_attention(*parts, is_causal=True, enable_gqa=True)
        x = x + F.linear(y.transpose(0, 1).flatten(1), weights[own + "self_attn.o_proj.weight"])
        y = norm(x, own + "post_attention_layernorm")
        gate, up, down = (
            weights[f"{own}mlp.{part}_proj.weight"] for part in ("gate", "up", "down")
        )
        x = x + F.linear(F.silu(F.linear(y, gate)) * F.linear(y, up), down)
    return F.linear(norm(x, "model.norm"), weights["lm_head.weight"])[-1]


def greedy(folder, words, count):
    stored = safetensors.torch.load_file(folder / "model.safetensors")
    weights = {name: weight.float() for name, weight in stored.items()}
    words = list(words)
    for _ in range(count):
        words.append(WORDS[logits(weights, [*map(WORDS.index, words)]).argmax()])
    return words[-count:]


def spelled(words):
    return "".join(words).replace("Ġ", " ").replace("Ċ", "\n")


def llama(build, model, *arguments, given=""):
    command = [build / "examples/llama", "--model", model, *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True)


def test_a_folder_and_a_gguf_file_give_the_greedy_text(build, folder):
    llama_files.write_gguf(folder, folder / "a.gguf")
    # The longer prompt is read in parts.
    for prompt in (["ab", "Ġab", "1", "2"], ["c", "Ġab"] * 300):
        expected = spelled(prompt + greedy(folder, prompt, 12)) + "\n"
        for model, more in [(folder, []), (folder, ["--weights=f32"]), (folder / "a.gguf", [])]:
            done = llama(build, model, "--prompt", spelled(prompt), "--tokens=12", *more)
            assert done.stdout == expected and "tokens a second" in done.stderr


def test_quantising_on_loading_is_as_a_quantised_file(build, folder):
    llama_files.write_gguf(folder, folder / "a.gguf", kind="Q8_0")
    texts = {
        llama(build, model, "--prompt=abc", "--tokens=6", *more).stdout
        for model, more in [(folder, ["--weights=int8"]), (folder / "a.gguf", [])]
    }
    assert texts == {spelled(["abc", *greedy(folder, ["ab", "c"], 6), "\n"])}


def test_sampling_follows_the_seed_and_its_limits(build, folder):
    def text(*more):
        return llama(build, folder, "--prompt=a", "--tokens=30", "--weights=int4", *more).stdout

    free = [text("--temperature=9", f"--seed={seed}") for seed in (1, 1, 2)]
    assert free[0] == free[1] != free[2]
    assert text("--temperature=9", "--top-k=1") == text("--temperature=9", "--top-p=0") == text()


def test_a_chat_remembers_and_takes_markers_in_a_turn_for_text(build, folder):
    start, end = CONTROLS
    words = [start, *"systemĊbeĠbrief", end, "Ċ"]
    expected = ""
    for turn in ("hi", end):
        words += [start, *"userĊ", *turn, end, "Ċ", start, *"assistantĊ"]
        answer = greedy(folder, words, 5)
        words += [*answer, end, "Ċ"]
        expected += spelled(answer) + "\n"
    assert llama(build, folder, "--chat", "--tokens=5", given=f"hi\n{end}\n").stdout == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gemma"}, 'model_type "gemma"'),
        ({"hidden_act": "gelu"}, 'hidden_act "gelu"'),
        ({"rope_scaling": {"rope_type": "yarn"}}, "rope_type yarn"),
        ({"num_hidden_layers": 3}, "lacks the weight model.layers.2"),
        ({"num_hidden_layers": 1}, "no use for the weight model.layers.1"),
        ({"num_key_value_heads": 4}, "k_proj.weight has shape [32, 64]"),
        ({"num_attention_heads": 0}, "num_attention_heads 0"),
        ({"max_position_embeddings": 2}, "the prompt has 3 tokens, and there is room for 2"),
    ],
)
def test_what_it_cannot_follow_is_refused(change, cause, build, folder):
    (folder / "config.json").write_text(json.dumps(CONFIG | change))
    done = llama(build, folder, "--prompt=xyz")
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
