"""Capturing a function as a program, and timing one."""

import copy
import subprocess
from pathlib import Path

import pytest
import weft
from weft import nn
from weft.export import Dim, capture

STORED = Path(__file__).parents[1] / "stored/export"
ROWS = [{0: "rows"}]


def assert_close(a, b):
    weft.testing.assert_close(a, b, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mean(0) + x.var(0, correction=0),
        lambda x: (x @ x.T / x.shape[0] ** 0.5).tril().softmax(-1),
        lambda x: weft.cat([x, x.flip(0)]).cumsum(0) * weft.arange(2 * len(x))[:, None],
        lambda x: x[x.argmax(0)].sort(0).values + x[-1] * len(x),
        lambda x: weft.linalg.qr(x.T @ x + weft.eye(6))[1].abs() + (x * 1j).abs().sum(),
        lambda x: nn.functional.conv1d(x.T[None], weft.ones(2, 6, 3), padding=1),
    ],
)
def test_a_dynamic_dim_serves_other_sizes(function):
    program = capture(function, [weft.randn(6, 6)], dynamic_shapes=ROWS)
    for rows in (1, 2, 6, 50):
        x = weft.randn(rows, 6)
        assert_close(program(x), function(x))


def test_nesting_and_fixed_arguments_are_kept():
    program = capture(
        lambda d, k: {"sum": d["a"] + d["b"][0] * k, "k": k},
        [{"a": weft.ones(2), "b": [weft.ones(2)]}, 3],
    )
    result = program({"b": [weft.zeros(2) + 2], "a": weft.zeros(2)}, 3)
    assert (result["sum"].tolist(), result["k"]) == ([6, 6], 3)
    assert repr(program) == "Program(0_a: float32 [2], 0_b_0: float32 [2])"


@pytest.mark.parametrize("kind, options", [("SGD", {"momentum": 0.9}), ("AdamW", {})])
def test_a_training_step_goes_on_as_the_function_would(kind, options):
    def trainer(net):
        optimizer = getattr(weft.optim, kind)(net.parameters(), lr=0.01, **options)

        def step(x):
            optimizer.zero_grad()
            loss = (net(x) - 1).square().mean()
            loss.backward()
            optimizer.step()
            return loss

        return step

    net = nn.Sequential(nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh())
    twin = copy.deepcopy(net)
    ours, plain = trainer(net), trainer(twin)
    x = weft.randn(8, 3)
    with pytest.raises(RuntimeError, match="Take one step before"):
        capture(ours, [x])
    assert_close(ours(x), plain(x))
    program = capture(ours, [x], dynamic_shapes=[{0: Dim("rows", min=2)}], names=net.state_dict())
    for call, rows in ((program, 8), (program, 5), (ours, 8), (program, 30)):
        x = weft.randn(rows, 3)
        assert_close(call(x), plain(x))
    for name, tensor in twin.state_dict().items():
        assert_close(net.state_dict()[name], tensor)
    assert "0.weight" in program.state_dict()


def test_a_copy_of_what_it_writes_stays_apart():
    total, start = weft.zeros(2), weft.ones(2)
    total.copy_(start)
    program = capture(lambda: total.add_(start) * 1, [])
    assert [program().tolist() for _ in range(3)] == [[2, 2], [3, 3], [4, 4]]


def test_each_run_draws_anew():
    program = capture(
        lambda x: (nn.functional.dropout(x), weft.rand_like(x)),
        [weft.ones(500)],
        dynamic_shapes=ROWS,
    )
    draws = [part for _ in range(2) for part in program(weft.ones(900))]
    assert not draws[0].equal(draws[2]) and not draws[1].equal(draws[3])
    assert not (draws[0] > 0).equal(draws[1] >= 0.5) and not (draws[2] > 0).equal(draws[1] >= 0.5)
    assert 0.45 < draws[3].mean() < 0.55


def test_checks_of_data_are_part_of_the_program():
    table = weft.arange(5.0)
    program = capture(lambda index: table[index], [weft.tensor([1, 2])])
    with pytest.raises(IndexError, match="index 7"):
        program(weft.tensor([1, 7])).tolist()


def test_reading_a_value_names_the_line_and_undoes_the_writes():
    count, kept = weft.zeros(3), []

    def function(x):
        count[1] += 1
        kept.append(x * 2)
        return x if x.sum() > 0 else -x

    with pytest.raises(
        RuntimeError,
        match=f"needs a value at test_capture.py:{function.__code__.co_firstlineno + 3}",
    ):
        capture(function, [weft.ones(2)])
    assert count.tolist() == [0, 0, 0]
    with pytest.raises(RuntimeError, match="made while a function was being captured"):
        kept[0].tolist()


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: sum(x), "other ops at other sizes"),
        (lambda x: x.sin() if len(x) < 10 else x.cos(), "other ops at other sizes"),
        (lambda x: x[::2], "no polynomial"),
        (lambda x: x * 0.9 ** len(x), "cannot be followed"),
        (lambda x: x * weft.tensor([len(x) * 1.0]), "data that depends on a size"),
        (lambda x: len(x), "returns a number"),
        (lambda x: x.add_(1), "writes to its input 0"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, message):
    with pytest.raises(RuntimeError, match=message):
        capture(function, [weft.ones(6)], dynamic_shapes=ROWS)


def test_a_size_past_a_table_and_a_gradient_are_refused():
    table = weft.arange(100.0)
    program = capture(lambda x: x + table[: len(x)], [weft.ones(6)], dynamic_shapes=ROWS)
    assert program(weft.ones(100))[-1] == 100
    with pytest.raises(RuntimeError, match="would reach outside"):
        program(weft.ones(101))
    with pytest.raises(RuntimeError, match="has no gradient"):
        program(weft.ones(6, requires_grad=True))


def test_a_name_stays_text_in_the_header(tmp_path):
    program = capture(lambda d: sum(d.values()), [{'*/ "\n#error é': weft.ones(2)}])
    program.export_to(tmp_path)
    assert "\n#error" not in (tmp_path / "model.h").read_text()
    with pytest.raises(RuntimeError, match="not one that C allows"):
        program.export_to(tmp_path, name="a b")


def test_benchmark_counts_the_launches_that_fusion_saves():
    x = weft.tensor([1.0] * 1000)
    result = weft.benchmark(lambda: {"y": (x * 2 + 1).tanh()}, seconds=0.01)
    assert (result.fused_launches, result.eager_launches) == (1, 3)
    assert result.speedup == result.eager_seconds / result.fused_seconds


def test_an_export_of_version_1_still_runs_and_loads(build, tmp_path):
    x = weft.arange(3 * 16 * 12 * 12.0).sin().view(3, 16, 12, 12)
    weft.save(x, tmp_path / "x.npy")
    weft.save(weft.tensor([1]), tmp_path / "i.npy")
    command = [build / "tools/weft-run", STORED, "x.npy", "i.npy", "-o", "y.npz"]
    subprocess.run(command, check=True, cwd=tmp_path)
    results = weft.load(tmp_path / "y.npz")
    assert_close(tuple(results.values()), weft.export.load(STORED)(x, weft.tensor([1])))
    # PyTorch gave these.
    assert results["0"].tolist() == pytest.approx([0.00112892, 0.000575891, 0.000469183], rel=1e-4)


def test_a_quantised_export_of_version_1_still_runs_and_loads(build, tmp_path):
    folder = STORED.with_name("export_quantized")
    x = weft.arange(3 * 64.0).sin().view(3, 64)
    weft.save(x, tmp_path / "x.npy")
    subprocess.run(
        [build / "tools/weft-run", folder, "x.npy", "-o", "y.npz"], check=True, cwd=tmp_path
    )
    results = tuple(weft.load(tmp_path / "y.npz").values())
    assert_close(results, tuple(weft.export.load(folder)(x)))
    codes = weft.arange(64 * 64).view(64, 64) * 5 % 16 - 8
    for result, tolerance in zip(results, (1e-4, 3e-3, 0.7), strict=True):
        assert (result - x @ codes.T.float()).abs().max() < tolerance


def test_an_export_derives_its_packed_weights_at_the_first_run(build, tmp_path):
    nn = weft.nn
    layers = [nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=32), nn.Flatten(2)]
    model, x = nn.Sequential(*layers, nn.Linear(256, 40)), weft.randn(1, 32, 20, 20)
    capture(model, [x], dynamic_shapes=[{0: Dim("batch", max=4)}]).export_to(tmp_path / "model")
    weft.save(x, tmp_path / "x.npy")
    command = [build / "tools/weft-run", "model", "x.npy", "-o", "y.npz"]
    subprocess.run(command, check=True, cwd=tmp_path)
    assert_close(weft.load(tmp_path / "y.npz")["0"], model(x).detach())
