"""Modules and optimisers on the samples that PyTorch keeps for its own."""

import functools
import sys
import types
import unittest

import numpy as np
import pytest
import torch
import weft

# PyTorch's test support imports this, for a class that is not used here.
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))

from torch.testing._internal.common_modules import module_db  # noqa: E402
from torch.testing._internal.common_optimizers import optim_db  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
MODULES = [info for info in module_db if hasattr(weft.nn, info.module_cls.__name__)]
OPTIMISERS = [info for info in optim_db if hasattr(weft.optim, info.optim_cls.__name__)]


@functools.cache  # A sample may pass one tensor twice.
def twin(x):
    return weft.from_numpy(x.detach().numpy().copy()).requires_grad_(x.requires_grad)


def translate(x):
    if isinstance(x, torch.Tensor):
        return twin(x)
    if isinstance(x, torch.nn.utils.rnn.PackedSequence):
        return weft.nn.utils.rnn.PackedSequence(*map(translate, x))
    if isinstance(x, tuple | list):
        return (list if isinstance(x, list) else tuple)(map(translate, x))
    if isinstance(x, dict):
        return {key: translate(value) for key, value in x.items()}
    if isinstance(x, torch.dtype):
        return getattr(weft, str(x).removeprefix("torch."))
    if isinstance(x, torch.nn.TransformerEncoderLayer):
        attention = x.self_attn
        return weft.nn.TransformerEncoderLayer(
            attention.embed_dim,
            attention.num_heads,
            x.linear1.out_features,
            x.dropout.p,
            translate(x.activation),
            x.norm1.eps,
            attention.batch_first,
            x.norm_first,
            x.linear1.bias is not None,
        )
    if getattr(x, "__module__", None) in ("torch.nn.functional", "torch._C._nn"):
        return getattr(weft.nn.functional, x.__name__)
    return x


def tensors_in(x):
    if isinstance(x, torch.Tensor | weft.Tensor):
        return [x]
    items = x.values() if isinstance(x, dict) else x if isinstance(x, tuple | list) else ()
    return [tensor for item in items for tensor in tensors_in(item)]


def results(T, module, args, kwargs):
    """The outputs, the gradients of a weighted sum of them, and the state afterwards."""
    outputs = tensors_in(module(*args, **kwargs))
    inputs = [x for x in [*tensors_in([args, kwargs]), *module.parameters()] if x.requires_grad]
    terms = [
        (y * T.arange(y.numel(), dtype=y.dtype).cos().reshape(y.shape)).sum()
        for y in outputs
        if y.requires_grad
    ]
    gradients = T.autograd.grad(sum(terms), inputs, allow_unused=True) if terms else []
    return [
        *outputs,
        *(
            T.zeros_like(x) if g is None else g
            for g, x in zip(gradients, inputs, strict=bool(terms))
        ),
        *module.state_dict().values(),
    ]


def assert_same(ours, theirs, what, tolerance=1e-7):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(
            a.detach().numpy(), b.detach().numpy(), tolerance, tolerance, err_msg=what, strict=True
        )


@pytest.mark.parametrize("info", MODULES, ids=lambda info: info.module_cls.__name__)
def test_module(info, fuzz_rounds):
    torch.manual_seed(0)
    for training in (False, True) if info.train_and_eval_differ else (False,):
        samples = info.module_inputs_func(info, "cpu", torch.float64, True, training)
        for sample in samples[:: max(1, len(samples) // (3 * fuzz_rounds))]:
            making, calling = sample.constructor_input, sample.forward_input
            theirs = info.module_cls(*making.args, **making.kwargs).double().train(training)
            ours = (
                getattr(weft.nn, info.module_cls.__name__)(
                    *translate(making.args), **translate(making.kwargs)
                )
                .double()
                .train(training)
            )
            inputs = translate([calling.args, calling.kwargs])
            if info.is_lazy:
                theirs(*calling.args)
                ours(*inputs[0])
            # The two draw different random numbers.
            for module in (*ours.modules(), *theirs.modules()):
                for name in (
                    ("p", "dropout") if "Dropout" in type(module).__name__ else ("dropout",)
                ):
                    if isinstance(getattr(module, name, None), float):
                        setattr(module, name, 0.0)
            ours.load_state_dict(translate(dict(theirs.state_dict())))
            assert_same(
                results(weft, ours, *inputs),
                results(torch, theirs, calling.args, calling.kwargs),
                f"{sample.desc} {making.args} {making.kwargs}",
            )


def descend(T, name, options):
    weights = [
        T.linspace(-1, 2, 12, dtype=T.float64).reshape(shape).requires_grad_()
        for shape in ((3, 4), (6, 2))
    ]
    optimiser = getattr(T.optim, name)(weights, **options)

    def closure():
        optimiser.zero_grad()
        loss = sum((w.sin() * w + w**2).sum() for w in weights)
        loss = -loss if options.get("maximize") else loss
        loss.backward()
        for w in weights if name == "SparseAdam" else []:
            w.grad = w.grad.to_sparse()
        return loss

    for _ in range(7):
        optimiser.step(closure)
    return weights


@pytest.mark.parametrize("info", OPTIMISERS, ids=lambda info: info.optim_cls.__name__)
def test_optimiser(info):
    name = info.optim_cls.__name__
    # Muon finds its direction in bfloat16, and takes steps of about a hundredth.
    tolerance = 2**-8 / 100 if name == "Muon" else 1e-7
    for sample in info.optim_inputs_func("cpu", torch.float64):
        assert_same(
            descend(weft, name, translate(sample.kwargs)),
            descend(torch, name, sample.kwargs),
            sample.desc,
            tolerance,
        )
