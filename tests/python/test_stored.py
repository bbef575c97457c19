"""The files of tests/stored open whole, and training goes on from them."""

import argparse
import math
import pickle
import subprocess
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
import weft
from test_checkpoints import assert_same

STORED = Path(__file__).parents[1] / "stored"

PLAIN_VALUES = {
    "numbers": [0, -(2**63), 2**70, 0.1, -math.inf, True, None],
    7: {(1, "a"): ("é 🧵", [], {})},
}
OPTIMISERS = {
    "sgd": ("SGD", {"lr": 0.05, "momentum": 0.8, "weight_decay": 0.1, "nesterov": True}),
    "adam": ("Adam", {"lr": 0.1, "betas": (0.8, 0.9), "weight_decay": 0.1, "amsgrad": True}),
    "adamw": ("AdamW", {"lr": 0.1, "weight_decay": 0.5}),
}


def newer_values():
    return {
        "numbers": [-(2**70), 1 - 2j, np.float32(0.5), np.arange(6, dtype="u4").reshape(2, 3).T],
        "text": [b"\0\xff", bytearray(b"a"), "\udcff", Path("a/b")],
        "containers": [{1}, frozenset([2]), Counter("aa"), OrderedDict(a=1), weft.Size([2])],
        "arguments": argparse.Namespace(
            dtype=weft.float16, on=weft.device("cpu"), of=np.dtype("f2")
        ),
    }


def descend(T, optimiser, parameter, steps):
    for step in steps:
        optimiser.zero_grad()
        (parameter - T.arange(4.0) * step).square().sum().backward()
        optimiser.step()


def forward_and_gradient(x, w):
    w.requires_grad_()
    loss = ((x @ w).tanh() * 0.5).log_softmax(1)[:, 1:].sum()
    loss.backward()
    return loss.detach(), w.grad


def test_version_1_of_the_structure():
    loaded = weft.load(STORED / "structure_1.pt")
    weight, (count, flags) = loaded["model"].pop("fc.weight"), loaded.pop("others")
    assert (weight.dtype, weight.tolist()) == (weft.bfloat16, [[1, 2], [3, 4]])
    assert (count.dtype, count.tolist(), flags.tolist()) == (weft.int64, 3, [True, False])
    assert_same(loaded, {"model": {}} | PLAIN_VALUES)
    assert weft.load_metadata(STORED / "structure_1.pt") == {"run": "first"}


def test_version_2_of_the_structure_with_notes_on_tensors():
    loaded = weft.load(STORED / "structure_2.pt")
    table, same, column, wide, quantised = loaded.pop("tensors")
    assert_same(loaded, newer_values())
    assert table is same and isinstance(table, weft.nn.Parameter) and table.requires_grad
    column.neg_()
    assert (table.tolist(), table.note) == ([[1, -2], [3, -4]], "kept")
    assert (wide.dtype, wide.tolist()) == (weft.complex128, [1j])
    assert (quantised.dtype, quantised.dequantize().tolist()) == (weft.qint8, [1.5])


@pytest.mark.parametrize("name", OPTIMISERS)
def test_training_resumes_as_if_it_had_never_stopped(name):
    kind, options = OPTIMISERS[name]
    expected = torch.ones(4, requires_grad=True)
    descend(torch, getattr(torch.optim, kind)([expected], **options), expected, range(6))

    checkpoint = weft.load(STORED / f"python_{name}.pt")
    parameter = checkpoint["parameter"].requires_grad_()
    optimiser = getattr(weft.optim, kind)([parameter], lr=7.0)
    optimiser.load_state_dict(checkpoint["optimiser"])
    descend(weft, optimiser, parameter, range(3, 6))
    np.testing.assert_allclose(parameter.tolist(), expected.tolist(), rtol=1e-5)


def test_version_1_of_the_ir_text_runs(build, tmp_path):
    x, w = torch.arange(6.0).view(2, 3) / 4, torch.arange(12.0).view(3, 4).cos()
    np.savez(tmp_path / "in.npz", x=x, w=w)
    options = ["--run", "--input", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    subprocess.run([build / "tools/weft-opt", STORED / "graph_1.weft", *options], check=True)
    results = np.load(tmp_path / "out.npz").values()
    for got, expected in zip(results, forward_and_gradient(x, w), strict=True):
        np.testing.assert_allclose(got.ravel(), expected.ravel(), rtol=1e-5, atol=1e-6)


def test_pickled_tensors():
    found = pickle.loads((STORED / "tensors.pickle").read_bytes())
    assert isinstance(found["p"], weft.nn.Parameter)
    assert found["p"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (found["h"].dtype, found["h"].tolist()) == (weft.bfloat16, [1.5, -2])


def test_quantised_tensors_keep_their_values():
    loaded = weft.load(STORED / "quantized_1.safetensors")
    for name, bits in {"Q8_0": 8, "Q4_0": 4, "Q5_0": 5, "Q4_K": 4, "Q5_K": 5, "Q6_K": 6}.items():
        assert loaded[name].packed_bits() == bits
        assert loaded[name].equal(loaded[f"{name} as floats"])
    assert loaded["by row"].packed_bits() == 8
    assert loaded["by row"].tolist() == [[127, -3], [0.5, 63.5]]
    assert loaded["by channel"].dequantize().tolist() == [[1, -2], [1.5, 4]]
