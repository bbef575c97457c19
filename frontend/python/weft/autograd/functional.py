"""Derivatives of a function at a point. They are the transforms of `weft.func`, spelled as before.

With `strict`, it is an error that a result does not depend on the inputs.
"""

from collections.abc import Callable
from typing import Any

from weft import _core, _tree
from weft import func as transforms
from weft._core import Tensor
from weft._grad_mode import set_grad_enabled
from weft.autograd._gradients import grad

_Function = Callable[..., Any]


def _packed(func: _Function, inputs: Any, strict: bool) -> _Function:
    """As a function of one argument, which is a tensor or a tuple of them."""

    def call(given: Any) -> Any:
        return func(*given) if isinstance(given, tuple) else func(given)

    if strict:
        with set_grad_enabled(True):
            leaves = [x.detach().requires_grad_() for x in _tree.tensors(inputs)]
            for number, y in enumerate(_tree.tensors(call(_tree.refilled(inputs, leaves)))):
                found = grad(y, leaves, y, True, allow_unused=True) if y.requires_grad else [None]
                if any(gradient is None for gradient in found):
                    raise RuntimeError(f"result {number} does not depend on all of the inputs")
    return call


def _or_one(v: Any, like: Any) -> Any:
    if v is not None:
        return _tree.refilled(like, _tree.tensors(v))
    if [x.numel() for x in _tree.tensors(like)] != [1]:
        raise RuntimeError("v can be None only where it would be a single number")
    return _tree.refilled(like, [_core.ones_like(_tree.tensors(like)[0])])


def _scalar(function: _Function) -> _Function:
    def call(given: Any) -> Tensor:
        result = function(given)
        if not isinstance(result, Tensor) or result.numel() != 1:
            raise RuntimeError("the function must return a single number")
        return result.view(())

    return call


def vjp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    with set_grad_enabled(create_graph):
        output, pull_back = transforms.vjp(_packed(func, inputs, strict), inputs)
        return output, pull_back(_or_one(v, output))[0]


def jvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    function = _packed(func, inputs, strict)
    with set_grad_enabled(True):  # The function may take gradients itself.
        found = transforms.jvp(function, (inputs,), (_or_one(v, inputs),))
    tensors = [y if create_graph else y.detach() for y in _tree.tensors(found)]
    output, tangent = _tree.refilled(found, tensors)
    return output, tangent


def jacobian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """It is always vectorised."""
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"the strategy is {strategy!r}, but must be reverse-mode or forward-mode")
    function = _packed(func, inputs, strict)
    with set_grad_enabled(create_graph):
        if strategy == "reverse-mode":
            return transforms.jacrev(function)(inputs)
        return transforms.jacfwd(function, randomness="same")(inputs)


def hessian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    gradient = transforms.grad(_scalar(_packed(func, inputs, False)))

    def spread(*given: Tensor) -> Any:
        return gradient(given if isinstance(inputs, tuple) else given[0])

    return jacobian(spread, inputs, create_graph, strict, strategy=outer_jacobian_strategy)


def vhp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    both = transforms.grad_and_value(_scalar(_packed(func, inputs, strict)))
    with set_grad_enabled(create_graph):
        _, pull_back, value = transforms.vjp(both, inputs, has_aux=True)
        return value, pull_back(_or_one(v, inputs))[0]


def hvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    both = transforms.grad_and_value(_scalar(_packed(func, inputs, strict)))
    with set_grad_enabled(create_graph):
        _, product, value = transforms.jvp(both, (inputs,), (_or_one(v, inputs),), has_aux=True)
        return value, product
