"""Functions with a derivative of your own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from weft import _core
from weft._core import Tensor
from weft._grad_mode import no_grad


def _tensors_or_none(values: Sequence[Any]) -> list[Tensor | None]:
    return [value if isinstance(value, Tensor) else None for value in values]


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _with_tensors(values: Any, tensors: Sequence[Tensor | None]) -> Any:
    """A value, or a tuple of them, with other tensors in the place of its own."""
    pairs = zip(_as_tuple(values), tensors, strict=True)
    merged = tuple(old if new is None else new for old, new in pairs)
    return merged if isinstance(values, tuple) else merged[0]


class FunctionCtx:
    """What `forward` leaves for `backward`. Keep anything but tensors as attributes."""

    _context: _core._Context
    needs_input_grad: tuple[bool, ...]
    # The context has both lists end to end.
    _for_backward = _for_forward = slice(0)
    _is_in_jvp = False

    def _save(self, for_backward: Sequence[Any], for_forward: Sequence[Any]) -> None:
        self._context.save_for_backward([*for_backward, *for_forward])
        self._for_backward = slice(len(for_backward))
        self._for_forward = slice(len(for_backward), None)

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._save(tensors, self._context.saved_tensors()[self._for_forward])

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        self._save(self._context.saved_tensors()[self._for_backward], tensors)

    @property
    def saved_tensors(self) -> tuple[Tensor, ...]:
        saved = self._context.saved_tensors()
        return (self._is_in_jvp and saved[self._for_forward]) or saved[self._for_backward]

    def mark_dirty(self, *tensors: Tensor) -> None:
        self._context.mark_dirty(tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._context.mark_non_differentiable(tensors)

    def set_materialize_grads(self, value: bool) -> None:
        self._context.set_materialize_grads(value)


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


class Function:
    """Subclass it with static `forward(ctx, ...)` and `backward(ctx, *gradients)`; call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`. The transforms
    need nothing more, if both are made of weft's ops. Otherwise add `jvp` or `vmap`.
    """

    generate_vmap_rule = False

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("an autograd.Function needs a static forward method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("this autograd.Function has no setup_context method")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError("an autograd.Function needs a static backward method")

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError("this autograd.Function has no jvp method")

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *args: Any) -> Any:
        raise NotImplementedError("this autograd.Function has no vmap method")

    @classmethod
    def _outputs(cls, args: tuple[Any, ...]) -> Any:
        output: Any = None

        def on_batch(tensors: Any, dims: list[int | None], count: int, randomness: str) -> Any:
            nonlocal output
            info = VmapInfo(count, randomness)
            output, out_dims = cls.vmap(info, tuple(dims), *_with_tensors(args, tensors))
            found = _tensors_or_none(_as_tuple(output))
            return found, out_dims if isinstance(out_dims, tuple) else [out_dims] * len(found)

        if cls.vmap is not Function.vmap:
            examples = _core._on_whole_batch(on_batch, _tensors_or_none(args))
            if examples is not None:
                return _with_tensors(output, examples)
        return cls.forward(*args)

    @classmethod
    def apply(cls, *args: Any) -> Any:
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(
            isinstance(x, Tensor) and (x.requires_grad or _core._has_tangent(x)) for x in args
        )
        output: Any = None

        def forward(context: _core._Context) -> list[Tensor | None]:
            nonlocal output
            ctx._context = context
            if cls.setup_context is Function.setup_context:
                output = cls.forward(ctx, *args)
            else:
                output = cls._outputs(args)
                cls.setup_context(ctx, args, output)
            return _tensors_or_none(_as_tuple(output))

        def derive(is_jvp: bool, context: _core._Context, given: tuple[Tensor, ...]) -> Any:
            ctx._context, ctx._is_in_jvp = context, is_jvp
            result = (cls.jvp if is_jvp else cls.backward)(ctx, *given)
            return result if isinstance(result, tuple | list) else [result]

        backward = functools.partial(derive, False)
        jvp = None if cls.jvp is Function.jvp else functools.partial(derive, True)
        name = f"{cls.__name__}Backward"
        tracked = _core._apply_function(name, _tensors_or_none(args), forward, backward, jvp)
        return _with_tensors(output, tracked)


class _Final(Function):
    @staticmethod
    def forward(ctx: Any, count: int, *tensors: Any) -> Any:
        return tensors[:count]

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise RuntimeError("a backward method that is once_differentiable has no derivative")


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """For a `backward` that autograd cannot follow. Differentiating it again is then an error."""

    @functools.wraps(backward)
    def call(ctx: Any, *gradients: Any) -> Any:
        with no_grad():
            found = _as_tuple(backward(ctx, *gradients))
        return _Final.apply(len(found), *found, *gradients, *ctx.saved_tensors)

    return call
