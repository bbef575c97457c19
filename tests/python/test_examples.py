"""The example programs, with no download. `scripts/test --models` tries the real models."""

import gzip
import json
import subprocess

import numpy
import PIL.Image
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F


def run(program, *arguments):
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    "name", ["gpt2", "llama", "classify", "train_cnn", "char_lstm", "autoencoder", "rank_sentences"]
)
def test_help_and_bad_arguments(name, build):
    program = build / "examples" / name
    assert "--device" in run(program, "--help").stdout
    assert run(program, "--nonsense").returncode == 2


def test_train_cnn_resumes_to_the_same_weights_and_reaches_90_percent(build, tmp_path):
    def train(name, *more):
        done = run(
            build / "examples/train_cnn", "--epochs=2", "--checkpoint", tmp_path / name, *more
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    train("straight", "--stop-after=40")
    train("resumed", "--stop-after=17")
    assert "Resuming after step 17" in train("resumed", "--stop-after=40")
    assert (tmp_path / "straight").read_bytes() == (tmp_path / "resumed").read_bytes()
    assert float(train("resumed").split()[-1].rstrip("%")) >= 90


def test_char_lstm_learns_a_text(build, tmp_path):
    (tmp_path / "text").write_text("the café is open; the park is shut. " * 30)
    options = [
        "--steps=150",
        "--hidden=64",
        "--prompt=the café",
        "--temperature=0.1",
        "--length=23",
    ]
    done = run(build / "examples/char_lstm", "--text", tmp_path / "text", *options)
    assert done.stdout == "the café is open; the park is s\n"
    assert "more than 64 bytes" in run(build / "examples/char_lstm", "--text=absent").stderr


def test_the_autoencoder_draws_its_samples(build, tmp_path):
    done = run(build / "examples/autoencoder", "--epochs=1", "--output", tmp_path / "a.png")
    assert float(done.stdout.splitlines()[-2].split()[-1]) < 280
    tiles = numpy.array(PIL.Image.open(tmp_path / "a.png")).reshape(8, 28, 8, 28)
    assert tiles[:, 14, :, 14].mean() > 80 and tiles[:, 0, :, 0].mean() < 10


def test_mnist_names_what_is_wrong_with_a_file(build, tmp_path):
    def complaint():
        return run(build / "examples/autoencoder", "--data", tmp_path).stderr

    assert "cannot open" in complaint()
    header = bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 2])
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + bytes(7)))
    assert "cut short" in complaint()
    (tmp_path / "train-images-idx3-ubyte").write_bytes(header + bytes(8))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 1, 5]))
    assert "2 images but 1 labels" in complaint()


ACTIVATIONS = {
    "gelu_new": lambda x: F.gelu(x, approximate="tanh"),
    "gelu": F.gelu,
    "relu": F.relu,
    "silu": F.silu,
    "tanh": F.tanh,
}


def tiny_gpt2(folder, **options):
    """Writes a model of random weights, and gives its vocabulary and a function for its logits."""
    torch.manual_seed(0)
    words = [*"abcdefgh", "Ġ", "ab", "Ġab", "<|endoftext|>"]
    layer = {
        "attn.c_attn": (16, 48),
        "attn.c_proj": (16, 16),
        "mlp.c_fc": (16, 64),
        "mlp.c_proj": (64, 16),
        "ln_1": (16,),
        "ln_2": (16,),
    }
    shapes = {f"h.{k}.{name}": shape for k in range(2) for name, shape in layer.items()} | {
        "ln_f": (16,)
    }
    w = {"wte.weight": torch.randn(len(words), 16), "wpe.weight": torch.randn(24, 16) * 3}
    w["wte.weight"][-1] = 0
    for name, shape in shapes.items():
        w |= {f"{name}.weight": torch.randn(shape) / 2, f"{name}.bias": torch.randn(shape[-1]) / 9}
    if not options.get("tie_word_embeddings", True):
        w["lm_head.weight"] = w["wte.weight"] * torch.randn(16)
    safetensors.torch.save_file(w, folder / "model.safetensors")
    config = {"n_layer": 2, "n_head": 4, "eos_token_id": 11, "layer_norm_epsilon": 1e-5}
    (folder / "config.json").write_text(json.dumps(config | options))
    model = {"vocab": {word: k for k, word in enumerate(words)}, "merges": ["a b", ["Ġ", "ab"]]}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model}))

    activation = ACTIVATIONS[options.get("activation_function", "gelu_new")]

    def norm(name, x):
        return F.layer_norm(x, (16,), w[f"{name}.weight"], w[f"{name}.bias"])

    def project(name, x):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def logits(tokens):
        x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
        for k, h in enumerate(("h.0", "h.1")):
            scale = 4**-0.5 if options.get("scale_attn_weights", True) else 1
            scale /= k + 1 if options.get("scale_attn_by_inverse_layer_idx") else 1
            parts = project(f"{h}.attn.c_attn", norm(f"{h}.ln_1", x)).view(-1, 3, 4, 4)
            mixed = F.scaled_dot_product_attention(
                *parts.permute(1, 2, 0, 3), is_causal=True, scale=scale
            )
            x = x + project(f"{h}.attn.c_proj", mixed.transpose(0, 1).flatten(1))
            hidden = activation(project(f"{h}.mlp.c_fc", norm(f"{h}.ln_2", x)))
            x = x + project(f"{h}.mlp.c_proj", hidden)
        return norm("ln_f", x[-1]) @ w.get("lm_head.weight", w["wte.weight"]).T

    return words, logits


def greedy_text(folder, **options):
    words, logits = tiny_gpt2(folder, **options)
    tokens = [9, 2, 10, 8, 7]
    while len(tokens) <= 24:
        tokens.append(int(logits(tokens).argmax()))
    assert len(set(tokens[5:])) > 2
    return "".join(words[k] for k in tokens).replace("Ġ", " ") + "\n"


def test_gpt2_with_its_cache_writes_what_recomputing_everything_does(build, tmp_path):
    expected = greedy_text(tmp_path)
    command = (build / "examples/gpt2", "--model", tmp_path, "--prompt")
    done = run(*command, "abc ab h")
    assert done.stdout == expected
    assert "24 positions are full" in done.stderr
    assert "the prompt has 25 tokens; the limit is 24" in run(*command, "c" * 25).stderr


@pytest.mark.parametrize(
    "options",
    [
        {"activation_function": "tanh"},
        {"activation_function": "relu"},
        {"activation_function": "silu"},
        {"activation_function": "gelu", "scale_attn_weights": False},
        {"scale_attn_by_inverse_layer_idx": True},
        {"tie_word_embeddings": False},
    ],
    ids=str,
)
def test_gpt2_follows_its_configuration(options, build, tmp_path):
    usual, expected = greedy_text(tmp_path), greedy_text(tmp_path, **options)
    done = run(build / "examples/gpt2", "--model", tmp_path, "--prompt", "abc ab h")
    assert done.stdout == expected != usual


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("activation_function", "mish"),
        ("tie_word_embeddings", False),
        ("scale_attn_weights", "no"),
        ("model_type", "gpt_bigcode"),
        ("pruned_heads", {"0": [1]}),
    ],
)
def test_gpt2_refuses_a_configuration_that_it_cannot_follow(key, value, build, tmp_path):
    tiny_gpt2(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: value}))
    done = run(build / "examples/gpt2", "--model", tmp_path, "--prompt", "a")
    assert done.returncode == 1 and key in done.stderr


def test_missing_and_wrong_files_are_named(build, tmp_path):
    done = run(build / "examples/gpt2", "--model", tmp_path, "--prompt", "a")
    assert done.returncode == 1 and "tokenizer.json: No such file" in done.stderr
    done = run(build / "examples/classify", "--model", tmp_path, __file__)
    assert done.returncode == 1 and "cannot read it as a JPEG or PNG" in done.stderr
