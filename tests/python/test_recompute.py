"""Checkpoints and memory budgets."""

import contextlib

import pytest
import weft
from weft import nn
from weft.utils.checkpoint import checkpoint, checkpoint_sequential


def layers(count=16):
    weft.manual_seed(0)
    model = nn.Sequential(
        *(nn.TransformerEncoderLayer(64, 4, 256, batch_first=True) for _ in range(count))
    )
    weft.eval(*model.parameters())
    return model


def step(model, forward, scope=contextlib.nullcontext):
    """The gradients, and the most memory that was in use besides them."""
    model.zero_grad()
    weft.manual_seed(1)
    x = weft.randn(16, 32, 64)
    weft.eval(x)
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    with scope():
        loss = forward(x).square().mean()
    loss.backward()
    gradients = [p.grad for p in model.parameters()]
    weft.eval(*gradients)
    return gradients, weft.stats().peak_bytes - before - sum(g.nbytes for g in gradients)


def assert_same(found, expected):
    for own, other in zip(found, expected, strict=True):
        weft.testing.assert_close(own, other, rtol=1e-4, atol=1e-7)


def test_checkpoints_save_memory_and_draw_the_same_dropout():
    model = layers()
    expected, usual = step(model, model)

    def each_layer(x):
        for layer in model:
            x = checkpoint(layer, x, use_reentrant=False)
        return x

    for forward in (each_layer, lambda x: checkpoint_sequential(model, 8, x)):
        found, used = step(model, forward)
        assert_same(found, expected)
        assert used < usual / 3


@pytest.mark.parametrize("share", [0.4, 0.7, 3])
def test_a_budget_is_kept_to(share):
    model = layers()
    expected, usual = step(model, model)
    texts = []

    def forward(x):
        y = model(x)
        texts.append(weft.explain(y))
        return y

    found, used = step(model, forward, lambda: weft.MemoryBudget(int(usual * share)))
    assert_same(found, expected)
    assert used <= usual * share
    assert ("recomputes 0 of" in texts[0]) == (share > 1)
    assert ": keeps" in texts[0]


def test_the_function_runs_once_and_may_be_differentiated_in_any_way():
    calls = []
    norm = nn.BatchNorm1d(3).double()

    def inner(x):
        calls.append(x)
        y = checkpoint(weft.sin, x * x)
        y[0] += 1
        return weft.linalg.qr(y)[1].exp()

    x = weft.rand(4, 3, dtype=weft.float64, requires_grad=True)
    checkpoint(lambda own: inner(norm(own)), x).sum().backward()
    assert (len(calls), norm.num_batches_tracked.item()) == (1, 1)
    assert weft.autograd.gradgradcheck(
        lambda own: checkpoint(inner, own), x, check_fwd_over_rev=True
    )
    batch = weft.stack([x, x.cos()]).detach()
    for transform in (
        lambda f: weft.vmap(weft.func.jacrev(f)),
        lambda f: weft.func.jacrev(weft.vmap(f)),
    ):
        assert_same(
            [transform(lambda own: checkpoint(inner, own))(batch)], [transform(inner)(batch)]
        )


def test_a_graph_can_be_retained_and_a_write_to_an_input_does_no_harm():
    x = weft.rand(1 << 19, requires_grad=True)
    scale = weft.full((1 << 19,), 2.0)
    loss = checkpoint(lambda: (x * scale).exp().sin()).sum()
    scale.zero_()
    first, second = (weft.autograd.grad(loss, x, retain_graph=keep)[0] for keep in (True, False))
    assert_same([first, second], [2 * (2 * x).exp() * (2 * x).exp().cos()] * 2)
    with pytest.raises(RuntimeError, match="freed by an earlier"):
        loss.backward()


def test_a_budget_around_a_whole_loop_holds_nothing_back():
    model = layers(4)
    optimizer = weft.optim.SGD(model.parameters(), lr=0.01)
    used = []
    with weft.MemoryBudget(8 << 20):
        for _ in range(6):
            optimizer.zero_grad()
            model(weft.randn(16, 32, 64)).square().mean().backward()
            optimizer.step()
            model(weft.randn(16, 32, 64)).sum().item()
            used.append(weft.stats().bytes_in_use)
    assert used[-1] <= used[1]
    with pytest.raises(ValueError, match="no budget"), weft.MemoryBudget(0):
        pass
