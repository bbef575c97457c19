"""Backward passes."""

from collections.abc import Sequence

from weft import _core
from weft._core import Tensor

_Tensors = Tensor | Sequence[Tensor]
_Gradients = Tensor | Sequence[Tensor | None] | None


def backward(
    tensors: _Tensors,
    grad_tensors: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: _Tensors | None = None,
) -> None:
    """Adds the gradients of `tensors` to `.grad` of the leaves, or of `inputs`."""
    _core._backward(tensors, grad_tensors, retain_graph, create_graph, inputs)


def grad(
    outputs: _Tensors,
    inputs: _Tensors,
    grad_outputs: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`. No `.grad` changes."""
    wanted = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    lenient = bool(allow_unused) or materialize_grads
    found = _core._grad(
        outputs, wanted, grad_outputs, retain_graph, create_graph, lenient, is_grads_batched
    )
    if not materialize_grads:
        return found
    pairs = zip(found, wanted, strict=True)
    return tuple(_core.zeros_like(x) if gradient is None else gradient for gradient, x in pairs)
