"""examples/llama against transformers and llama.cpp. scripts/fetch-models fetches the model."""

import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

sys.path.append(str(Path(__file__).parents[2] / "bench"))
versus = importlib.import_module("versus_llama")

FOLDER = versus.MODELS / "smollm2"
TEXT = (
    "  Naïve café, 12345 × 6.7!\n\n\tIt's 東京 🧵 <|im_end|> and they'LL   go \r\n"
    + versus.TEXT.read_text()[:3000]
)


def agree_greedily(folder, model, prompt, count):
    expected = model.generate(
        torch.tensor([prompt]),
        max_new_tokens=count,
        do_sample=False,
        eos_token_id=[],
        pad_token_id=0,
    )
    with versus.running_weft(folder, "--weights=f32") as weft:
        _, compiled, *tokens = weft.ask("decode", count, *prompt)
    assert [*map(int, tokens)] == expected[0, len(prompt) :].tolist()
    assert compiled == "0"


def test_the_greedy_tokens_and_the_chat_are_those_of_transformers():
    tokenizer = transformers.AutoTokenizer.from_pretrained(FOLDER)
    model = transformers.AutoModelForCausalLM.from_pretrained(FOLDER, dtype=torch.float32)
    agree_greedily(FOLDER, model, tokenizer("Once upon a time").input_ids, 200)
    turns = [{"role": "user", "content": "Name three rivers."}]
    prompt = tokenizer.apply_chat_template(
        turns, add_generation_prompt=True, return_tensors="pt"
    ).input_ids
    answer = model.generate(prompt, max_new_tokens=40, do_sample=False)[0, prompt.numel() :]
    command = [
        versus.ROOT / "build/release/examples/llama",
        "--model",
        FOLDER,
        "--chat",
        "--tokens=40",
    ]
    done = subprocess.run(command, input=turns[0]["content"], capture_output=True, text=True)
    assert done.stdout == tokenizer.decode(answer, skip_special_tokens=True) + "\n"


@pytest.mark.parametrize("kind", ["Q4_K_M", "Q5_0", "Q6_K"])
def test_perplexity_is_within_a_hundredth_of_llama_cpps(kind):
    path = versus.llama_files.gguf_file(FOLDER, kind)
    peer = versus.LlamaCpp(path, False)
    tokens = peer.model.tokenize(versus.TEXT.read_bytes())[:1024]
    expected = peer.surprise(tokens)
    for options in ([], ["--integers"]):
        with versus.running_weft(path, *options) as weft:
            assert weft.surprise(tokens) < expected + 0.01


LLAMA_3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@pytest.mark.parametrize(
    "rope", [{"rope_type": "linear", "factor": 2.0}, {"rope_type": "llama3", **LLAMA_3}]
)
def test_scaled_positions_biases_and_shards(rope, tmp_path):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=99,
        hidden_size=64,
        intermediate_size=80,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=1,
        head_dim=24,
        attention_bias=True,
        rope_parameters={"rope_theta": 500.0, **rope},
    )
    model = transformers.LlamaForCausalLM(config)
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    shutil.copy(FOLDER / "tokenizer.json", tmp_path)
    agree_greedily(tmp_path, model, list(range(3, 60)), 30)


def sentencepiece_like(is_legacy):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=True))
    if is_legacy:
        steps = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = tokenizers.normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(
            prepend_scheme="first", split=False
        )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=900, special_tokens=["<s>", "<|im_end|>"], show_progress=False
    )
    tokenizer.train_from_iterator(versus.TEXT.read_text().splitlines(), trainer)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 0)]
    )
    saved = json.loads(tokenizer.to_str())
    words = saved["model"]["vocab"]
    words |= {f"<0x{byte:02X}>": len(words) + byte for byte in range(256)}
    return json.dumps(saved)


@pytest.mark.parametrize("kind", ["own", "legacy", "metaspace"])
def test_the_tokens_are_those_of_the_tokenizers_library(kind, tmp_path):
    text = (
        (FOLDER / "tokenizer.json").read_text()
        if kind == "own"
        else sentencepiece_like(kind == "legacy")
    )
    (tmp_path / "tokenizer.json").write_text(text)
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(FOLDER / name)
    with versus.running_weft(tmp_path) as weft:
        for sample in (TEXT, TEXT.lstrip()):
            (tmp_path / "text").write_bytes(sample.encode())
            expected = tokenizers.Tokenizer.from_str(text).encode(sample).ids
            assert [*map(int, weft.ask("encode", tmp_path / "text"))] == expected
