"""A module's hooks: how they are kept, and a call that runs them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from weft import _core
from weft._core import Tensor
from weft.autograd import Function

if TYPE_CHECKING:
    from weft.nn._module import Module

Hook = Callable[..., Any]
Hooks = dict[Any, Hook]
_Gradients = tuple[Tensor | None, ...]


class HookHandle:
    """A hook's key in its module's dictionary. It holds the options that the hook was given."""

    _options: frozenset[str] = frozenset()

    def __init__(self, hooks: Hooks, hook: Hook, prepend: bool = False, **options: bool) -> None:
        self._hooks = hooks
        self._options = frozenset(name for name, is_on in options.items() if is_on)
        later = list(hooks) if prepend else []
        hooks[self] = hook
        for key in later:
            hooks[key] = hooks.pop(key)

    @property
    def id(self) -> Self:
        return self

    def remove(self) -> None:
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def has_option(key: object, option: str) -> bool:
    """A program may also put a hook straight into a dictionary, under a key of its own."""
    return isinstance(key, HookHandle) and option in key._options


class _Tap(Function):
    """Passes tensors through, and their gradients back through a function."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Hook, *tensors: Tensor) -> Any:
        ctx.on_gradients = on_gradients
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        return None, *ctx.on_gradients(gradients)


def _tapped(values: Sequence[Any], on_gradients: Hook) -> tuple[Any, ...] | None:
    """`on_gradients` takes and gives one gradient for each value. None if none has a gradient."""
    places = [k for k, value in enumerate(values) if getattr(value, "requires_grad", False) is True]
    if not places:
        return None
    count = len(values)

    def on_those_tracked(gradients: _Gradients) -> _Gradients:
        known = dict(zip(places, gradients, strict=True))
        changed = on_gradients(tuple(known.get(k) for k in range(count)))
        return tuple(changed[k] for k in places)

    tracked = _Tap.apply(on_those_tracked, *(values[k] for k in places))
    replaced = dict(zip(places, tracked, strict=True))
    return tuple(replaced.get(k, value) for k, value in enumerate(values))


class _BackwardHooks:
    """Has a backward pass run a module's hooks where it enters and leaves one call."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._before = tuple(module._backward_pre_hooks.values())
        self._after = tuple(module._backward_hooks.values())
        self._of_outputs: _Gradients | None = None
        self._of_untracked_inputs: _Gradients | None = None

    def tap_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        # As in PyTorch, a tensor that no gradient reaches is shown zeros.
        zeros = [_core.zeros_like(each) if isinstance(each, Tensor) else None for each in args]

        def leave(gradients: _Gradients) -> _Gradients:
            pairs = zip(gradients, zeros, strict=True)
            return self._leave(tuple(zero if found is None else found for found, zero in pairs))

        tapped = _tapped(args, leave)
        if tapped is None:
            self._of_untracked_inputs = (None,) * len(args)
        return tapped or args

    def tap_result(self, result: Any) -> Any:
        if not isinstance(result, Tensor | tuple):
            kind = type(result).__name__
            warnings.warn(f"backward hooks need a tensor or a tuple, not a {kind}", stacklevel=4)
            return result
        tapped = _tapped(result if isinstance(result, tuple) else (result,), self._enter)
        if tapped is None:
            return result
        if isinstance(result, Tensor):
            return tapped[0]
        return tapped if type(result) is tuple else type(result)(*tapped)

    def _enter(self, gradients: _Gradients) -> _Gradients:
        self._of_outputs = gradients = self._through(self._before, gradients)
        if self._of_untracked_inputs is not None:
            self._leave(self._of_untracked_inputs)
        return gradients

    def _leave(self, gradients: _Gradients) -> _Gradients:
        of_outputs, self._of_outputs = self._of_outputs, None
        return (
            gradients if of_outputs is None else self._through(self._after, gradients, of_outputs)
        )

    def _through(self, hooks: Sequence[Hook], gradients: _Gradients, *more: Any) -> _Gradients:
        for hook in hooks:
            if (changed := hook(self._module, gradients, *more)) is not None:
                if len(changed) != len(gradients):
                    raise RuntimeError(
                        f"a backward hook returned {len(changed)} gradients for {len(gradients)}"
                    )
                gradients = tuple(changed)
        return gradients


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def run_forward_hook(key: object, hook: Hook) -> Any:
        called.add(key)
        given = (args, kwargs) if has_option(key, "with_kwargs") else (args,)
        changed = hook(module, *given, result)
        return result if changed is None else changed

    called: set[object] = set()
    result = backward = None
    try:
        # A hook may add or remove hooks.
        for key, hook in tuple(module._forward_pre_hooks.items()):
            if has_option(key, "with_kwargs"):
                args, kwargs = hook(module, args, kwargs) or (args, kwargs)
            elif (changed := hook(module, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        if (module._backward_hooks or module._backward_pre_hooks) and _core.is_grad_enabled():
            backward = _BackwardHooks(module)
            args = backward.tap_inputs(args)
        result = module.forward(*args, **kwargs)
        for key, hook in tuple(module._forward_hooks.items()):
            result = run_forward_hook(key, hook)
    except Exception:
        for key, hook in tuple(module._forward_hooks.items()):
            if has_option(key, "always_call") and key not in called:
                try:
                    result = run_forward_hook(key, hook)
                except Exception as second:
                    warnings.warn(f"after forward failed, so did a hook: {second!r}", stacklevel=3)
        raise
    return result if backward is None else backward.tap_result(result)
