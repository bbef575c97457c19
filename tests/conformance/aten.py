"""Checks the table of ATen's ops. It runs PyTorch's OpInfo samples, with their gradients, and gives
each ATen call that weft knows to weft too. It also fails for an op of Core ATen that weft lacks.

    python aten.py [--max-samples 3] [--op NAME,...]
"""

import argparse
import collections
import itertools
import operator
import sys
import warnings

import torch
import torch.utils._pytree as pytree
from opinfo import load_op_db
from torch.utils._python_dispatch import TorchDispatchMode
from weft import _core
from weft.torch_backend import _runner

# Their results are random, unset, or one of several that are right. opinfo.py checks some.
NOT_COMPARED = (
    "empty",
    "new_empty",
    "resize",
    "linalg_eig",
    "linalg_svd",
    "svd",
    "linalg_qr",
    "linalg_lstsq",
    "_embedding_bag",
    "embedding_bag",
    "mode",
    "kthvalue",
    "median",
    "nanmedian",
)
# PyTorch conjugates by a flag within these, which a dispatch mode makes it ignore.
NOT_COMPARED += ("fft_hfft",)


def as_graph(op, args, kwargs, results):
    graph, inputs = torch.fx.Graph(), []

    def placeholder(tensor):
        inputs.append(tensor)
        node = graph.placeholder(f"x{len(inputs)}")
        node.meta["val"] = tensor
        return node

    call = graph.call_function(op, *pytree.tree_map_only(torch.Tensor, placeholder, (args, kwargs)))
    call.meta["val"] = results
    outputs = [call]
    if isinstance(results, list | tuple):
        outputs = [graph.call_function(operator.getitem, (call, k)) for k in range(len(results))]
        for node, result in zip(outputs, results, strict=True):
            node.meta["val"] = result
    graph.output(outputs)
    return graph, call, inputs


class Compare(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.passed, self.failures, self.unfit = 0, {}, collections.Counter()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        results = op(*args, **kwargs or {})
        # Within a dispatch, PyTorch no longer sees to the flags that these tensors have.
        tensors = [
            x for x in pytree.tree_leaves((args, kwargs, results)) if isinstance(x, torch.Tensor)
        ]
        is_flagged = any(x._is_zerotensor() or x.is_conj() or x.is_neg() for x in tensors)
        if _core._has_aten_op(str(op)) and not op._schema.is_mutable and not is_flagged:
            self.check(op, args, kwargs or {}, results)
        return results

    def check(self, op, args, kwargs, results):
        graph, call, inputs = as_graph(op, args, kwargs, results)
        described = _runner._described(graph, [call])
        if not described:
            self.unfit[str(op)] += 1
            return
        is_random = _runner._is_random(call) or op.__name__.startswith(NOT_COMPARED)
        try:
            values = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
            _runner._InWeft([call], described)(values)
            for node in graph.output_node().args[0][: 1 if is_random else None]:
                got, expected = values[node], node.meta["val"]
                if is_random:
                    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
                elif expected is not None:
                    torch.testing.assert_close(got, expected, rtol=1e-6, atol=1e-6, equal_nan=True)
            self.passed += 1
        except (AssertionError, RuntimeError, TypeError, IndexError, ValueError) as error:
            shown = pytree.tree_map_only(
                torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}", (args, kwargs)
            )
            self.failures.setdefault(str(op), f"{shown}\n  {' '.join(str(error).split())}")


def run_sample(info, sample, compare):
    """Under inference mode, ops arrive whole, as `torch.export` saves them."""
    with torch.inference_mode(), compare:
        plain = sample.transform(lambda x: x.detach() if isinstance(x, torch.Tensor) else x)
        info(plain.input, *plain.args, **plain.kwargs)
    with compare:
        results = pytree.tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
        tracked = [x for x in results if isinstance(x, torch.Tensor) and x.requires_grad]
        if tracked:
            torch.autograd.backward(tracked, [torch.randn_like(x) for x in tracked])


def core_ops():
    for name in torch._C._dispatch_get_all_op_names():
        space, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        op = (
            getattr(getattr(torch.ops.aten, packet), overload or "default")
            if space == "aten"
            else None
        )
        if op is not None and torch.Tag.core in op.tags:
            yield str(op)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-samples", type=int)
    parser.add_argument("--op", type=lambda names: names.split(","))
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="list the forms that weft leaves to PyTorch"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    compare = Compare()
    for info in load_op_db().values():
        if torch.float64 not in info.supported_dtypes("cpu") or (
            options.op and info.name not in options.op
        ):
            continue
        torch.manual_seed(0)
        tracks = info.supports_autograd and torch.float64 in info.supported_backward_dtypes("cpu")
        for sample in itertools.islice(
            info.sample_inputs("cpu", torch.float64, requires_grad=tracks), options.max_samples
        ):
            try:
                run_sample(info, sample, compare)
            except (RuntimeError, AssertionError):  # PyTorch's own, under a dispatch mode
                continue
    for name in core_ops():
        if not _core._has_aten_op(name):
            compare.failures[name] = "it is of Core ATen, and weft lacks it"
    for name, failure in compare.failures.items():
        print(f"FAIL {name}\n  {failure}")
    if options.verbose:
        print("Left to PyTorch:", dict(compare.unfit))
    print(f"{compare.passed} passed, {len(compare.failures)} failed")
    return int(bool(compare.failures))


if __name__ == "__main__":
    sys.exit(main())
