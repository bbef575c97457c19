"""`torch.compile(model, backend="weft")`. Only this part of weft imports PyTorch.

PyTorch traces the model, and its backward pass, to graphs of ATen's ops with no mutation. Each run
of the ops that weft has becomes one call of weft, which reads PyTorch's memory where it lies.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from weft import _core
from weft.torch_backend._runner import compile_graph


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """PyTorch's own rules, for the ops that weft lacks."""
    rules = core_aten_decompositions().materialize()
    return {op: rule for op, rule in rules.items() if not _core._has_aten_op(str(op))}


def backend(
    module: GraphModule, example_inputs: Sequence[Any], **options: Any
) -> Callable[..., Any]:
    """The options of `torch.compile`, such as `mode`, are Inductor's, and change nothing."""
    compile_all = aot_autograd(fw_compiler=compile_graph, decompositions=_decompositions())
    compiled: Callable[..., Any] = compile_all(module, example_inputs)
    return compiled
