"""The command weft-opt."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import weft
from test_examples import tiny_gpt2

sys.path.append(str(Path(__file__).parents[2] / "bench/peers"))

import awkward_shapes  # noqa: E402, F401
import workloads  # noqa: E402, F401
from suite import WORKLOADS  # noqa: E402

GRAPH = """%x = input f32[2, 3]
%t = permute %x, [1, 0]
%c = contiguous %t
%y = mul %c, %c @ name "square"
return %y
"""


@pytest.fixture
def opt(build):
    def run(*arguments, text=GRAPH, status=0):
        given = text if isinstance(text, bytes) else text.encode()
        done = subprocess.run(
            [build / "tools/weft-opt", *arguments], input=given, capture_output=True
        )
        assert done.returncode == status, done.stderr + done.stdout
        return (done.stdout + done.stderr if status else done.stdout).decode()

    return run


def test_passes(opt):
    names = opt("--list-passes").split()
    assert "remove_copies" in names and len(set(names)) == len(names)
    assert "contiguous" in opt("--passes", "simplify") and "contiguous" not in opt(
        "--passes", "simplify,remove_copies"
    )
    steps = opt("--print-after-all").split("# after ")[1:]
    assert steps[-1].partition("\n")[2] == opt("--emit", "optimized")
    assert "--list-passes" in opt("--passes", "simplfy", status=1)
    assert "--emit" in opt("--emit", "png", status=2)


@pytest.mark.parametrize(
    ("form", "mark"),
    [
        ("fused", "kernel 0"),
        ("loops", "parallel"),
        ("llvm", "fmul"),
        ("asm", "weft_mul_"),
        ("cuda", "__global__"),
        ("explain", "removes a copy"),
        ("dot", "digraph"),
        ("html", "<!doctype html>"),
    ],
)
def test_emit(form, mark, opt):
    assert mark in opt("--emit", form)


def test_gradients_run_on_an_npy_file(opt, tmp_path):
    x = np.arange(6, dtype="f4").reshape(2, 3)
    np.save(tmp_path / "x.npy", x)
    opt("--grad", "--run", "--input", tmp_path / "x.npy", "--output", tmp_path / "out.npz")
    square, gradient = np.load(tmp_path / "out.npz").values()
    assert square.tolist() == (x.T**2).tolist() and gradient.tolist() == (2 * x).tolist()
    assert opt("--run") == opt("--run") != opt("--run", "--seed", "1")
    np.save(tmp_path / "x.npy", x.astype("f8"))
    assert "is float64 of shape [2, 3], but the input %0 is float32" in opt(
        "--run", "--input", tmp_path / "x.npy", status=1
    )


def test_check_and_bench(opt):
    assert "agree" in opt("--check")
    # One sum may round as the reference's does, by chance.
    sums = "%x = input f32[64, 9999] %y = sum %x, [1] return %y"
    assert "code generation changed" in opt("--check", "--tolerance", "0", text=sums, status=1)
    assert re.findall(r"(\d+) launched", opt("--bench")) == ["1", "2"]


SAVED = {
    "CRLF": GRAPH.replace("\n", "\r\n"),
    "CR and comments": GRAPH.replace("\n", " # é\r\r"),
    "a byte-order mark": "\ufeff" + GRAPH,
    "tabs and no final newline": GRAPH.replace(" ", "\t").strip(),
    "non-breaking spaces": GRAPH.replace(" ", "\xa0"),
    "UTF-16": GRAPH.encode("utf-16"),
}


@pytest.mark.parametrize("how", SAVED)
def test_text_as_people_save_it(how, opt):
    assert opt(text=SAVED[how]) == opt()


def test_an_error_has_the_file_line_column_and_a_caret(opt, tmp_path):
    path = tmp_path / "g.weft"
    path.write_bytes('\ufeff\r\n%x = input i64[2] @ name "é"\t%y = exp %x\r\nreturn %y'.encode())
    assert opt(path, status=1).splitlines() == [
        f"{path}:2:35: exp: not defined for int64",
        '%x = input i64[2] @ name "é"\t%y = exp %x',
        " " * 28 + "\t     ^",
    ]
    assert "No such file" in opt(tmp_path / "missing", status=1)
    assert "longer than the limit" in opt("/dev/zero", status=1)
    assert "Only the stages graph and optimized" in opt(text=opt("--emit", "fused"), status=1)


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_workload_prints_the_same_and_runs_to_the_same_values(name, opt, tmp_path):
    work, generator = WORKLOADS[name], np.random.default_rng(0)
    arrays = {f"in{k}": spec.draw(generator) for k, spec in enumerate(work.inputs)}
    inputs = [weft.tensor(array) for array in arrays.values()]
    weft.eval(*inputs)
    for key, tensor in zip(arrays, inputs, strict=True):
        weft.set_name(tensor, key)
    leaves = [tensor.requires_grad_() for tensor in inputs[: work.differentiated]]
    launched = weft.stats().kernels_launched
    outputs = work.program(weft, *inputs)
    if leaves:
        outputs += weft.autograd.grad(outputs[0], leaves)
    outputs = {f"out{k}": output.detach().flatten().clone() for k, output in enumerate(outputs)}
    for key, tensor in outputs.items():
        weft.set_name(tensor, key)
    text = weft.dump(*outputs.values())
    assert opt(text=text) == text
    # A long loop is cut, and the text then starts from values that only the library has.
    if weft.stats().kernels_launched > launched:
        assert "agree" in opt("--check", text=text)
        return
    np.savez(tmp_path / "in.npz", **arrays)
    opt("--run", "--input", tmp_path / "in.npz", "--output", tmp_path / "out.npz", text=text)
    results = np.load(tmp_path / "out.npz")
    for key, tensor in outputs.items():
        expected = tensor.numpy()
        np.testing.assert_allclose(results[key], expected, 0, 1e-5 * np.abs(expected).max())


def graphs_of(*command):
    """The different graphs that a program evaluates, of at most its first 40."""
    graphs, settings = [], os.environ | {"WEFT_DUMP": "graph", "WEFT_SOURCE_LINES": "1"}
    with subprocess.Popen(
        command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as program:
        for line in program.stderr:
            if line.startswith("# weft graph"):
                if len(graphs) == 40:
                    break
                graphs.append("")
            elif line.startswith(("version", "symbol", "%", "return")):
                graphs[-1] += line
        program.kill()
    return list(
        {re.sub(r"(scalar|symbol|view|update|@).*", "", graph): graph for graph in graphs}.values()
    )


@pytest.mark.parametrize("name", ["weft_bench", "train_mlp", "gpt2"])
def test_the_graphs_of_the_cpp_programs_print_the_same_and_check(name, opt, build, tmp_path):
    tiny_gpt2(tmp_path)
    commands = {
        "weft_bench": [
            "bench/weft_bench",
            "--benchmark_filter=fused/64/",
            "--benchmark_min_time=0",
        ],
        "train_mlp": ["examples/train_mlp"],
        "gpt2": ["examples/gpt2", "--model", tmp_path, "--prompt", "abc"],
    }
    graphs = graphs_of(build / commands[name][0], *commands[name][1:])
    assert len(graphs) > 2
    for text in graphs:
        assert opt(text=text) == text
        assert "agree" in opt("--check", text=text)


def test_batching_and_forward_mode_of_text_are_those_of_the_trace(opt, tmp_path):
    def function(x, w):
        return weft.linalg.solve_ex(w, (x @ w).cumprod(1).log_softmax(0))[0].amax(1)

    x, w, dx, dw = weft.rand(4, 3, 3), weft.rand(3, 3) + weft.eye(3), *weft.rand(2, 4, 3, 3)
    example = x[0].clone()
    weft.eval(example, w)
    text = weft.dump(function(example, w))
    np.savez(tmp_path / "in.npz", *(each.numpy() for each in (w, x, dw, dx)))
    flags = ["--jvp", "--vmap", "4", "--shared", "0", "--input", tmp_path / "in.npz"]
    opt(*flags, "--run", "--output", tmp_path / "out.npz", text=text)
    each = weft.vmap(lambda a, b, c: weft.func.jvp(function, (a, w), (b, c)))
    with np.load(tmp_path / "out.npz") as found:
        for own, expected in zip(found.values(), each(x, dx, dw), strict=True):
            np.testing.assert_allclose(own.reshape(4, 3), expected.numpy(), rtol=1e-4, atol=1e-5)
    assert "--shared names input 7" in opt("--vmap", "2", "--shared", "7", status=1)
