"""Loops that can cost a lazy engine far more than an eager one. These count; bench/peers times."""

import itertools
import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
import weft

MB = 1 << 20
PREAMBLE = """import json, numpy as np, weft as T
np.random.seed(0)
def normal(*shape): return T.from_numpy(np.random.randn(*shape).astype("f")).clone()
"""


def counted(script, **settings):
    """The counters of a new process with the default settings, and what it logged."""
    names = ("plans_built", "peak_bytes", "kernels_launched")
    ending = f"\nprint(json.dumps({{n: getattr(T.stats(), n) for n in {names}}}))"
    done = subprocess.run(
        [sys.executable, "-c", PREAMBLE + textwrap.dedent(script) + ending],
        env=os.environ | {"WEFT_COMPILE": ""} | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"log": done.stderr}


RANDOM_TREES = """
    def tree(depth):
        if depth == 0: return x, x.numpy().copy()
        (a, p), (b, q) = tree(depth - 1), tree(np.random.randint(depth))
        return [(a + b, p + q), (a * b, p * q), (-a - b, -p - q)][np.random.randint(3)]
    x = T.rand(8)
    for _ in range({}):
        result, expected = tree(5)
        assert (result.numpy() == expected).all()
"""


def test_graphs_that_never_repeat_stop_compiling_and_keep_their_bits():
    assert counted(RANDOM_TREES.format(600))["plans_built"] < 60


def test_a_loop_that_began_op_by_op_needs_one_plan_for_its_changing_sizes():
    loop = """
    y = normal(64)
    T.eval(y)
    for length in range(20, 40):
        if length == 23: T.reset_stats()
        T.eval((y[:length] * 2 + 1).tanh().sum())
    """
    counts = counted(RANDOM_TREES.format(100) + loop)
    assert (counts["plans_built"], counts["kernels_launched"]) == (0, 17)


def test_a_loop_is_compiled_even_after_graphs_that_never_repeat():
    script = (
        RANDOM_TREES.format(100)
        + """
    y = normal(64)
    for _ in range(4):
        T.reset_stats()
        T.eval((y * 2 + 1).tanh().sum())
    """
    )
    stats = counted(script, WEFT_LOG="compile")
    assert stats["kernels_launched"] == 1 and "one by one" in stats["log"]


@pytest.mark.parametrize(
    "loop",
    [
        "kept = [(normal(512, 1024) * 2).sum(1) for _ in range(300)]",
        """
        w, kept = normal(64, 8192).requires_grad_(), []
        for _ in range(300):
            loss = (normal(64, 64) @ w).logsumexp(1).mean()
            loss.backward()
            with T.no_grad(): w -= 1e-3 * w.grad
            w.grad = None
            kept.append(loss.detach())
        """,
    ],
)
def test_small_unread_results_do_not_hold_their_operands(loop):
    assert counted(loop)["peak_bytes"] < 250 * MB


@pytest.mark.parametrize("read", ["table[0, 0].item()", ""])
def test_copies_of_rows_leave_a_table_to_be_written_in_place(read):
    script = f"""
    table, row, kept = normal(8192, 256), normal(256), []
    for i in range(600):
        table[i % 7] = row * i
        kept.append(table[i % 7].clone())
        {read}
    assert T.equal(T.stack(kept), T.arange(600.0)[:, None] * row)
    """
    assert counted(script)["peak_bytes"] < 20 * MB


def test_a_read_between_copies_of_rows_does_not_copy_the_table():
    script = """
    table, row, kept = T.zeros(8192, 256), normal(256), []
    for i in range(20):
        table[i] = row * i
        kept.append(table[i].clone())
        table[0, 0].item()
    """
    assert counted(script)["peak_bytes"] < 9 * MB


def test_ever_longer_results_share_two_blocks():
    script = """
    x, row = normal(4096, 64), normal(1, 64)
    for _ in range(3):
        for i in range(100): x = T.cat([x, row * i])
        assert T.equal(x[-100:], T.arange(100.0)[:, None] * row)
    """
    assert counted(script, WEFT_COMPILE="always")["peak_bytes"] < 8 * MB


@pytest.mark.parametrize(
    "part",
    [
        "x[t]",
        "x[T.tensor([t])]",
        "x.index_select(0, T.tensor([t]))",
        "x[[t], [0]]",
        "x.t()[:, [t]]",
    ],
)
def test_gradients_of_parts_do_not_pile_up_when_a_hook_reads(part):
    script = f"""
    x = normal(1024, 512).requires_grad_()
    x.register_hook(lambda gradient: gradient / gradient.max().item())
    sum(({part} * (t + 1)).sum() for t in range(128)).backward()
    assert x.grad[:130, 0].tolist() == [(t + 1) / 128 for t in range(128)] + [0, 0]
    """
    assert counted(script)["peak_bytes"] < 48 * MB


def test_an_unread_loop_of_heavy_ops_is_cut_often_enough_for_ctrl_c():
    script = """
    x = w = T.eye(1024)
    for _ in range(40): x = x @ w
    assert "came from the bound on pending work" in T.explain(x)
    """
    assert counted(script)["kernels_launched"] > 20


BATCHES = [(), (1,), (3,), (2, 1), (1, 3), (2, 3)]


@pytest.mark.parametrize(("m", "n"), [(2, 9), (9, 2), (4, 4)])
def test_broadcast_products_and_their_gradients(m, n):
    def compute(T, arrays):
        a, b = (T.tensor(array, requires_grad=True) for array in arrays)
        product = a @ b
        product.square().sum().backward()
        return [x.detach().numpy() for x in (product, a.grad, b.grad)]

    rng = np.random.default_rng(0)
    for left, right in itertools.product(BATCHES, BATCHES):
        arrays = rng.normal(size=(*left, m, 8)), rng.normal(size=(*right, 8, n))
        for ours, theirs in zip(compute(weft, arrays), compute(torch, arrays), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("product", ["normal(64, 2, 512) @ w", "w @ normal(64, 512, 2)"])
def test_a_broadcast_matrix_has_one_gradient_and_not_one_for_each_entry(product):
    script = f"w = normal(1, 512, 512).requires_grad_(); ({product}).square().sum().backward()"
    assert counted(script + "; T.eval(w.grad)")["peak_bytes"] < 8 * MB


def test_only_an_array_that_nothing_can_write_is_read_in_place():
    array = np.ones((512, 512), "f")
    view = array[:]
    view.flags.writeable = False
    seen = weft.from_numpy(view) * 2
    array[:] = 5
    assert seen[0, 0].item() == 2

    frozen = np.ones((512, 512), "f")
    frozen.flags.writeable = False
    assert "copy of shared memory" in weft.explain(weft.from_numpy(array) * 2)
    assert "copy of shared memory" not in weft.explain(weft.from_numpy(frozen) * 2)
    shared = weft.from_numpy(array)
    with weft.UnchangedGuard(shared):
        late = shared * 2
        assert "copy of shared memory" not in weft.explain(late)
    array[:] = 7
    assert late[0, 0].item() == 10


def test_a_long_sum_of_large_products_is_taken_a_few_at_a_time():
    script = """
    a, b = normal(64, 1024, 2), normal(64, 2, 512)
    total = sum(a[k] @ b[k] for k in range(64))
    assert T.allclose(total, T.einsum("kij,kjl->il", a, b), atol=1e-3)
    """
    assert counted(script)["peak_bytes"] < 64 * MB


@pytest.mark.parametrize("seen", ["", "hook", "retained"])
def test_gradients_of_parts_of_several_views_add_up_as_in_pytorch(seen):
    def run(T):
        x = T.arange(24.0).view(2, 3, 4).requires_grad_()
        turned, hooked = x.permute(2, 0, 1), []
        if seen == "hook":
            turned.register_hook(lambda gradient: hooked.append(gradient.tolist()))
        if seen == "retained":
            turned.retain_grad()
        parts = [turned[1], x.view(6, 4)[[0, 5, 0], [1, 2, 1]], turned[[3, 3]], x.mT[1], x[0, 1]]
        sum((part * part * (k + 1)).sum() for k, part in enumerate(parts)).backward()
        return x.grad.tolist(), hooked, seen == "retained" and turned.grad.tolist()

    assert run(weft) == run(torch)
