"""Packed weights, integer products, and tensors that are quantised by channel."""

import copy
import warnings

import numpy as np
import pytest
import torch
import weft
import weft.nn.functional as F

SETTINGS = [(8, False), (4, False), (8, True), (4, True)]


def error(result, exact):
    return ((result.double() - exact.double()).norm() / exact.double().norm()).item()


def peak_during(compute):
    weft.eval()
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    weft.eval(compute())
    return weft.stats().peak_bytes - before


class Net(weft.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = weft.nn.Embedding(70, 48)
        self.norm = weft.nn.LayerNorm(48)
        self.hidden = weft.nn.Linear(48, 48)
        self.head = weft.nn.Linear(48, 70, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.hidden(self.norm(self.table(tokens))).relu())


@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 70, 9), (5, 3, 1), (7, 130, 33), (64, 256, 192), (3, 0, 4)]
)
def test_int_mm_is_exact(m, k, n):
    for low, high in [(-128, 128), (-128, -127), (127, 128)]:
        a = weft.randint(low, high, (m, k), dtype=weft.int8)
        b = weft.randint(-128, high, (n, k), dtype=weft.int8).t()
        y = weft._int_mm(a, b)
        assert y.dtype == weft.int32
        np.testing.assert_array_equal(y.numpy(), a.numpy().astype(int) @ b.numpy().astype(int))
    with pytest.raises(RuntimeError, match="two int8 matrices"):
        weft._int_mm(a.int(), b)


@pytest.mark.parametrize(("bits", "activations"), SETTINGS)
@pytest.mark.parametrize("shape", [(96, 128), (45, 70), (1, 1)])
def test_a_packed_weight_is_near_its_source_and_acts_as_its_floats(bits, activations, shape):
    source = weft.randn(shape)
    w = weft.quantize_weight(source, bits, activations)
    floats = w.dequantize()
    assert (w.shape, w.dtype, w.packed_bits(), floats.packed_bits()) == (
        shape,
        weft.float32,
        bits,
        0,
    )
    assert error(floats, source) < {8: 0.01, 4: 0.11}[bits]
    assert (w * 2).equal(floats * 2) and w[-1].tolist() == floats[-1].tolist()
    rounding = {8: 0.02, 4: 3e-4}[bits] if activations else 1e-6
    for leading in [(), (1,), (2, 9)]:
        x = weft.randn(*leading, shape[1], requires_grad=True)
        y = F.linear(x, w)
        assert error(y, x.double() @ floats.double().T) < rounding
        y.sum().backward()
        assert error(x.grad, floats.sum(0).expand_as(x)) < 1e-5
    assert f"packed_bits={bits}" in repr(w) and not w.is_evaluated()


@pytest.mark.parametrize("bits", [8, 4])
def test_rounded_inputs_keep_zeros_nans_and_any_scale(bits):
    w = weft.quantize_weight(weft.randn(64, 96), bits, True)
    x = weft.randn(1, 96)
    assert F.linear(x * 0, w).equal(weft.zeros(1, 64))
    for scale in (2.0**-90, 2.0**90):
        assert F.linear(x * scale, w).equal(F.linear(x, w) * scale)
    x[0, 40] = float("nan")
    assert F.linear(x, w).isnan().all()


def test_a_write_makes_it_an_ordinary_tensor_and_leaves_its_copies():
    w = weft.quantize_weight(weft.randn(64, 64), 4)
    floats, other, view = w.dequantize(), w.clone(), w.t()
    w[3] = 1
    floats[3] = 1
    x = weft.randn(2, 64)
    assert w.packed_bits() == view.packed_bits() == 0 and error(x @ view, x @ floats.T) < 1e-6
    assert other.packed_bits() == other.bfloat16().packed_bits() == 4 and other[3, 0] != 1
    other.numpy()[:] = 0
    assert not F.linear(x, other).any()


def test_what_cannot_be_packed_is_refused_and_changes_nothing():
    for source, bits, cause in [
        (weft.ones(4), 8, "takes a matrix"),
        (weft.ones(4, 4), 3, "must be 4 or 8"),
        (weft.full((4, 4), 1e9), 4, "too large"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            weft.quantize_weight(source, bits)
    net = Net()
    net.hidden.weight.data[0, 0] = float("nan")
    with pytest.raises(RuntimeError, match="not finite"):
        weft.quantize(net)
    assert net.table.weight.packed_bits() == 0 and net.table.weight.requires_grad


@pytest.mark.parametrize(("bits", "activations"), SETTINGS)
def test_a_module_is_quantised_saved_and_loaded(bits, activations, tmp_path):
    net, tokens = Net(), weft.randint(70, (3, 5))
    weft.eval(tokens, *net.parameters())  # Only calls that are the same graph must sum alike.
    before = net(tokens).detach()
    assert weft.quantize(net, bits, activations=activations) is net
    after = net(tokens)
    assert 0 < error(after, before) < {8: 0.03, 4: 0.3}[bits]
    assert [name for name, x in net.named_parameters() if x.packed_bits()] == [
        "table.weight",
        "hidden.weight",
    ]
    weft.save(net.state_dict(), tmp_path / "a")
    fresh = Net()
    fresh.load_state_dict(weft.load(tmp_path / "a", map_location="cpu"))
    for other in (fresh, copy.deepcopy(net)):
        assert other.head.weight.packed_bits() == bits and other(tokens).equal(after)
    weft.save(net.state_dict(), tmp_path / "b", format="pytorch")
    assert torch.load(tmp_path / "b")["hidden.weight"].tolist() == net.hidden.weight.tolist()
    assert error(net.bfloat16()(tokens), after) < 0.05 and net.head.weight.packed_bits() == bits


def test_a_file_holds_the_packed_bytes_once(tmp_path):
    w = weft.quantize_weight(weft.randn(512, 512), 4)
    weft.save({"a": w, "b": w}, tmp_path / "a")
    assert (tmp_path / "a").stat().st_size < 0.6 * w.numel()
    loaded = weft.load(tmp_path / "a")
    assert list(loaded) == ["a", "b"] and loaded["a"] is loaded["b"]
    (tmp_path / "b").write_bytes(
        (tmp_path / "a").read_bytes().replace(b'rows\\":512', b'rows\\":999')
    )
    with pytest.raises(RuntimeError, match=r"do not make one of \[999, 512\]"):
        weft.load(tmp_path / "b")


@pytest.mark.parametrize("decompose", [False, True])
def test_a_loaded_program_is_quantised_and_exported(decompose, tmp_path):
    layers = torch.nn.Sequential(torch.nn.Embedding(256, 256), torch.nn.Linear(256, 256))
    tokens = torch.randint(256, (4,))
    exported = torch.export.export(layers, (tokens,))
    torch.export.save(exported.run_decompositions() if decompose else exported, tmp_path / "a.pt2")
    program = weft.quantize(weft.export.load(tmp_path / "a.pt2"), 4)
    assert [x.packed_bits() for x in program.parameters()] == [4, 4, 0]
    y = program(weft.from_dlpack(tokens))
    assert 0 < error(y, weft.from_dlpack(layers(tokens).detach())) < 0.2
    program.export_to(tmp_path / "out")
    assert (tmp_path / "out/model.safetensors").stat().st_size < 256 * 256 * 2
    assert error(weft.export.load(tmp_path / "out")(weft.from_dlpack(tokens)), y) < 1e-6


def test_an_adapter_trains_over_frozen_weights_that_are_never_unpacked():
    weft.manual_seed(0)
    layers = weft.quantize(
        weft.nn.Sequential(*(weft.nn.Linear(1024, 1024, False) for _ in range(2))), 4
    )
    down, up = (weft.randn(1024, 8) / 32).requires_grad_(), weft.zeros(8, 1024, requires_grad=True)
    optimizer = weft.optim.Adam([down, up], 0.01)
    x = weft.randn(8, 1024)
    target = layers(x + weft.randn(8, 1024))
    losses = []

    def step():
        optimizer.zero_grad()
        loss = F.mse_loss(layers(x + x @ down @ up), target)
        losses.append(loss.item())
        loss.backward()
        optimizer.step()
        return up

    assert max(peak_during(step) for _ in range(30)) < 2 * 2**20
    assert losses[-1] < losses[0] / 3


@pytest.mark.parametrize("dtype", ["qint8", "quint8", "qint32"])
@pytest.mark.parametrize("axis", [0, 2])
def test_by_channel_is_as_in_pytorch(dtype, axis, tmp_path):
    x = torch.randn(5, 4, 5) * 9
    given = x, torch.rand(5, dtype=torch.float64) / 4 + 0.01, torch.randint(100, (5,))
    with warnings.catch_warnings(action="ignore"):
        theirs = torch.quantize_per_channel(*given, axis, getattr(torch, dtype))
        torch.save(theirs, tmp_path / "theirs")
    ours = weft.quantize_per_channel(*map(weft.from_dlpack, given), axis, getattr(weft, dtype))
    weft.save(ours, tmp_path / "ours")
    weft.save(ours, tmp_path / "back", format="pytorch")
    with warnings.catch_warnings(action="ignore"):
        back = torch.load(tmp_path / "back")
    for q in (
        ours,
        ours.clone(),
        back,
        weft.load(tmp_path / "ours"),
        weft.load(tmp_path / "theirs"),
    ):
        assert q.q_per_channel_axis() == axis
        for part in ("int_repr", "dequantize", "q_per_channel_scales", "q_per_channel_zero_points"):
            assert getattr(q, part)().tolist() == getattr(theirs, part)().tolist(), part
    with pytest.raises(RuntimeError, match="has no views"):
        ours.transpose(0, 1)
    with pytest.raises(RuntimeError, match="there are 4 channels"):
        weft.quantize_per_channel(*map(weft.from_dlpack, given), 1, weft.qint8)
