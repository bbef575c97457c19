"""Gradients on request, and functions with a derivative of your own."""

from collections.abc import Sequence
from typing import Any

from weft import _core
from weft._core import Tensor
from weft._grad_mode import enable_grad, no_grad, set_grad_enabled

__all__ = [
    "Function",
    "FunctionCtx",
    "Variable",
    "backward",
    "enable_grad",
    "grad",
    "no_grad",
    "set_grad_enabled",
]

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
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`. No `.grad` changes."""
    wanted = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    lenient = bool(allow_unused) or materialize_grads
    found = _core._grad(outputs, wanted, grad_outputs, retain_graph, create_graph, lenient)
    if not materialize_grads:
        return found
    pairs = zip(found, wanted, strict=True)
    return tuple(_core.zeros_like(x) if gradient is None else gradient for gradient, x in pairs)


def _tensors_or_none(values: Sequence[Any]) -> list[Tensor | None]:
    return [value if isinstance(value, Tensor) else None for value in values]


class FunctionCtx:
    """What `forward` leaves for `backward`. Keep anything but tensors as attributes."""

    _context: _core._Context
    needs_input_grad: tuple[bool, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._context.save_for_backward(tensors)

    @property
    def saved_tensors(self) -> tuple[Tensor, ...]:
        return self._context.saved_tensors()

    def mark_dirty(self, *tensors: Tensor) -> None:
        self._context.mark_dirty(tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._context.mark_non_differentiable(tensors)

    def set_materialize_grads(self, value: bool) -> None:
        self._context.set_materialize_grads(value)


class Function:
    """Subclass it with static `forward(ctx, ...)` and `backward(ctx, *gradients)`; call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("an autograd.Function needs a static forward method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("this autograd.Function has no setup_context method")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError("an autograd.Function needs a static backward method")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        output: Any = None

        def forward(context: _core._Context) -> list[Tensor | None]:
            nonlocal output
            ctx._context = context
            if cls.setup_context is Function.setup_context:
                output = cls.forward(ctx, *args)
            else:
                output = cls.forward(*args)
                cls.setup_context(ctx, args, output)
            return _tensors_or_none(output if isinstance(output, tuple) else [output])

        def backward(context: _core._Context, gradients: tuple[Tensor, ...]) -> Any:
            ctx._context = context
            result = cls.backward(ctx, *gradients)
            return result if isinstance(result, tuple | list) else [result]

        name = f"{cls.__name__}Backward"
        tracked = _core._apply_function(name, _tensors_or_none(args), forward, backward)
        if not isinstance(output, tuple):
            return output if tracked[0] is None else tracked[0]
        return tuple(old if new is None else new for old, new in zip(output, tracked, strict=True))


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_VariableType):
    """The old way to make a leaf. It gives a tensor."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)
