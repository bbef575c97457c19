"""Run PyTorch's OpInfo samples for the ops in ops.txt under the transforms, and under autocast.

Tangents are compared with torch's. Where torch has no forward rule, or one that its own gradients
contradict, they come from those, a row at a time. `vmap` is compared with a loop in the module
itself, with each tensor batched alone and with all of them together, and so are the gradients and
tangents within it and through it.
"""

from __future__ import annotations

import math
import sys
import warnings
from pathlib import Path
from typing import Any

import compare
import numpy as np
import opinfo
from compare import Module, Raised, Tally, Worker
from opinfo import Bound, Call, Check, tensors_in

EXAMPLES = 3
# Their results' shapes, or their Python values, depend on the elements. vmap must refuse them.
DYNAMIC = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
DYNAMIC |= {"item", "equal", "allclose", "repeat_interleave", "tensor_split", "narrow", "where"}
DYNAMIC |= {"__getitem__", "index_put", "nn.functional.one_hot"}


class Function:
    """A call, as a function of its tensors."""

    def __init__(self, T: Module, call: Call) -> None:
        self.T, self.name, self.bound = T, call.name, Bound(T, call)
        found = tensors_in(T, [self.bound.args, list(self.bound.kwargs.values())])
        self.originals = list({id(x): x for x in found}.values())
        self.tensors = [x.detach() for x in self.originals]
        self.tracked = [k for k, x in enumerate(self.originals) if x.requires_grad]

    def __call__(self, *tensors: Any) -> list[Any]:
        given = {id(old): new for old, new in zip(self.originals, tensors, strict=True)}
        arguments = self.bound.args, self.bound.kwargs
        args, kwargs = compare.tree_map(lambda x: given.get(id(x), x), arguments)
        result = self.bound.function(*args, **kwargs)
        return tensors_in(self.T, opinfo.without_signs(self.name, result))

    def inexact(self, tensors: Any, *tracked: Any) -> list[Any]:
        """The results that have derivatives, as real numbers."""
        given = [x.clone() for x in tensors]
        for k, x in zip(self.tracked, tracked, strict=True):
            given[k] = x.clone()
        results = [self.T.view_as_real(y) if y.is_complex() else y for y in self(*given)]
        return [y for y in results if y.is_floating_point()]


def noise(T: Module, like: Any, seed: int) -> Any:
    values = np.random.default_rng(seed).integers(-127, 128, tuple(like.shape)) / 64
    return compare.from_array(T, np.array(values), "float64").to(like.dtype)


def direction(T: Module, name: str, x: Any, seed: int) -> Any:
    """For an op that reads a triangle of a symmetric matrix, the direction is symmetric too."""
    v = noise(T, x, seed)
    return v + v.mT if any(word in name for word in ("cholesky", "eigh", "eigvalsh")) else v


def tangents(T: Module, call: Call, by_rows: bool) -> Any:
    f = Function(T, call)
    primals = tuple(f.tensors[k].clone() for k in f.tracked)
    along = tuple(direction(T, call.name, x, k) for k, x in enumerate(primals))
    if not by_rows:
        found = T.func.jvp(lambda *xs: f.inexact(f.tensors, *xs), primals, along)[1]
        return compare.read(T, [y.clone() for y in found])
    found = []
    for y in f.inexact(f.tensors, *(x.requires_grad_() for x in primals)):
        found.append(T.zeros(y.shape, dtype=y.dtype))
        for k, element in enumerate(y.flatten() if y.requires_grad else ()):
            row = T.autograd.grad(element, primals, retain_graph=True, materialize_grads=True)
            found[-1].view(-1)[k] = sum((g * v).sum() for g, v in zip(row, along, strict=True))
    return compare.read(T, found)


def examples_of(T: Module, x: Any, varies_integers: bool) -> Any:
    """Each is as valid as the sample: its floats a little smaller, its integers reordered."""
    if x.is_floating_point() or x.is_complex():
        return T.stack([x * (1 - k / 8) for k in range(EXAMPLES)])
    shifts = range(EXAMPLES) if varies_integers else [0] * EXAMPLES
    return T.stack([x.flatten().roll(k).view(x.shape) for k in shifts])


def against_a_loop(T: Module, call: Call, which: int | None, varies_integers: bool) -> Any:
    """Both outcomes, with the tensor `which` batched, or all of them."""
    f = Function(T, call)
    dims = tuple(0 if which in (None, k) else None for k in range(len(f.tensors)))
    pairs = zip(f.tensors, dims, strict=True)
    given = [x if dim is None else examples_of(T, x, varies_integers) for x, dim in pairs]

    def loop(function: Any) -> Any:
        def run(*xs: Any) -> Any:
            pairs = list(zip(xs, dims, strict=True))
            each = [
                function(*(x if d is None else x[k] for x, d in pairs)) for k in range(EXAMPLES)
            ]
            return [T.stack(results) for results in zip(*each, strict=True)]

        return run

    def value(*xs: Any) -> Any:
        return f(*(x.clone() for x in xs))

    def loss(*xs: Any) -> Any:
        results = f.inexact(xs, *(xs[k] for k in f.tracked))
        return sum(((y * noise(T, y, 0)).sum() for y in results), T.zeros((), dtype=T.float64))

    def both(*xs: Any) -> Any:
        tracked = tuple(xs[k] for k in f.tracked)
        along = tuple(noise(T, x, 1) for x in tracked)
        pushed = T.func.jvp(lambda *own: f.inexact(xs, *own), tracked, along)[1]
        return [*T.func.grad(loss, tuple(f.tracked))(*xs), *pushed]

    def outcome(mapped: Any) -> Any:
        report = {"values": mapped(value)(*given)}
        if f.tracked:
            report["derivatives within"] = mapped(both)(*given)
            each = mapped(lambda *xs: [loss(*xs)])
            total = T.func.grad(
                lambda *xs: (each(*xs)[0] * T.arange(1, EXAMPLES + 1)).sum(), tuple(f.tracked)
            )
            report["gradients through"] = total(*given)
        return compare.read(T, report)

    return [
        compare.attempt(T, lambda _: outcome(mapped))  # noqa: B023
        for mapped in (lambda function: T.vmap(function, dims, randomness="same"), loop)
    ]


def autocast_dtypes(T: Module, call: Call) -> Any:
    bound = Bound(T, call)
    with T.autocast("cpu"):
        results = tensors_in(T, bound())
    return [compare.dtype_name(T, y.dtype) for y in results]


class TransformRun(opinfo.OpRun):
    def run(self) -> None:
        op = self.op
        for name, dtype in self.dtypes.items():
            tracks = name == "float64" and dtype in op.supported_backward_dtypes("cpu")
            drawn = op.sample_inputs("cpu", dtype, requires_grad=tracks, set_seed=False)
            for index, calls in self.samples(drawn):
                label, call = next(iter(calls.items()))
                if label == "in-place" or opinfo.is_unpredictable(op, call):
                    self.tally.skipped += 1
                elif name in ("float32", "bfloat16") and op.name not in ("to", "type_as"):
                    self.judge(Check("autocast", autocast_dtypes, call), name, index)
                else:
                    self.check_transforms(opinfo.in_float64(call), name, index)

    def report(self, label: str, call: Call, where: str, problem: str | None) -> None:
        if problem:
            self.failed_labels[label] += 1
            problem = f"{call}\n  {problem}\n  rerun with: --op {self.op.full_name} {where}"
        self.tally.record(f"{self.op.full_name} ({label})", problem)

    def check_transforms(self, call: Call, dtype: str, index: int) -> None:
        import torch

        where = f"--dtype {dtype} --seed {self.options.seed} --sample {index}"
        own = Function(torch, call)
        if own.tracked:
            self.check_jvp(call, where)
        count = len(own.tensors)
        for which in [None] * min(count, 1) + (list(range(count)) if count > 1 else []):
            self.check_vmap(call, where, which)

    def check_jvp(self, call: Call, where: str) -> None:
        import torch

        actual = self.worker.run(tangents, call, False)
        for by_rows in (False, True):
            expected = compare.attempt(torch, tangents, call, by_rows)
            problem = compare.mismatch(actual, expected, compare.ACCUMULATED)
            if not problem and not isinstance(expected, Raised):
                break
        if isinstance(expected, Raised):
            self.tally.skipped += 1
        else:
            self.report("jvp", call, where, problem)

    def check_vmap(self, call: Call, where: str, which: int | None) -> None:
        for varies_integers in (True, False):
            outcomes = self.worker.run(against_a_loop, call, which, varies_integers)
            actual, expected = outcomes if isinstance(outcomes, list) else (outcomes, None)
            if not isinstance(expected, Raised):
                break
        refuses = isinstance(actual, Raised) and "vmap: " in actual.message
        if isinstance(expected, Raised) or (refuses and self.op.name in DYNAMIC):
            self.tally.skipped += 1
            return
        problem = compare.mismatch(actual, expected, compare.ACCUMULATED)
        self.report("vmap", call, where, problem and f"with tensor {which} batched: {problem}")


def main() -> int:
    parser = compare.argument_parser(__doc__)
    several: dict[str, Any] = {"type": opinfo.comma_separated, "action": "extend", "metavar": "A,B"}
    parser.add_argument("--op", **several, help="ops of ops.txt; a bare name includes its variants")
    parser.add_argument("--dtype", **several, help="float32 and bfloat16 check autocast")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", type=int, help="run only the sample with this index")
    parser.add_argument("--max-samples", type=int, default=math.inf, help="for each op and dtype")
    options = parser.parse_args()
    options.dtypes = options.dtype or ["float64", "int64", "float32", "bfloat16"]
    options.gradgrad = options.thorough = False

    warnings.simplefilter("ignore")
    db = opinfo.load_op_db()
    sections = opinfo.read_sections(Path(__file__).with_name("ops.txt"))
    names = [name for section in sections.values() for name in section]
    names = [name for name in names if not options.op or {name, db[name].name} & set(options.op)]

    def check_all(worker: Worker, total: Tally) -> None:
        for name in names:
            run = TransformRun(db[name], options, worker)
            run.run()
            total.passed += run.tally.passed
            total.failed += run.tally.failed
            total.skipped += run.tally.skipped

    return compare.run_tool(options, check_all)


if __name__ == "__main__":
    sys.exit(main())
