"""Transforms of functions, as in `torch.func`. They nest in any order.

Arguments and results may be tensors within tuples, lists and dicts.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from weft import _core, _tree
from weft._core import Tensor
from weft._functional_call import (
    functional_call,
    replace_all_batch_norm_modules_,
    stack_module_state,
)

# fmt: off
__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "linearize",
    "replace_all_batch_norm_modules_", "stack_module_state", "vjp", "vmap",
]
# fmt: on

_Function = Callable[..., Any]
_Argnums = int | tuple[int, ...]


def _standing_for(func: _Function, wrapper: _Function) -> _Function:
    """A module's own attributes are not copied."""
    return functools.update_wrapper(wrapper, func, updated=())


def _with_dims(nest: Any, dims: Any, what: str) -> tuple[list[Tensor], list[int | None]]:
    tensors, own = [], []
    for leaf, dim in _tree.paired(nest, dims, f"vmap: {what}"):
        if dim is not None and not (isinstance(dim, int) and isinstance(leaf, Tensor)):
            raise ValueError(
                f"vmap: {what} has {dim!r} for a {type(leaf).__name__}. It takes an int for a "
                "tensor, and None for anything that is not mapped over."
            )
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            own.append(dim)
    return tensors, own


def vmap(
    func: _Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> _Function:
    """A function of one example becomes one of many. Keyword arguments are not mapped over."""

    def mapped(*args: Any, **kwargs: Any) -> Any:
        output = None

        def on_examples(examples: Sequence[Tensor]) -> Any:
            nonlocal output
            output = func(*_tree.refilled(args, examples), **kwargs)
            is_bare = isinstance(output, Tensor) and isinstance(out_dims, tuple)
            return _with_dims((output,) if is_bare else output, out_dims, "out_dims")

        inputs = _with_dims(args, in_dims, "in_dims")
        results = _core._vmap(on_examples, inputs, randomness, chunk_size)
        return _tree.refilled(output, results)

    return _standing_for(func, mapped)


class _Call:
    """A call of a function, as a flat one of the arguments that `argnums` names."""

    def __init__(
        self, op: str, func: _Function, args: Sequence[Any], argnums: _Argnums, has_aux: bool
    ) -> None:
        numbers = (argnums,) if isinstance(argnums, int) else argnums
        if not all(isinstance(n, int) and -len(args) <= n < len(args) for n in numbers):
            raise RuntimeError(f"{op}: argnums is {argnums}, but there are {len(args)} arguments")
        self.places = [n % len(args) for n in numbers]
        if len(set(self.places)) < len(self.places):
            raise RuntimeError(f"{op}: argnums is {argnums}, which names an argument twice")
        self.op, self.func, self.args, self.has_aux = op, func, args, has_aux
        self.chosen = args[argnums] if isinstance(argnums, int) else tuple(args[n] for n in numbers)
        self.inputs = self.only_tensors(self.chosen, "differentiate by")
        self.output = self.aux = None

    def only_tensors(self, nest: Any, verb: str) -> list[Tensor]:
        leaves = [leaf for leaf, _ in _tree.paired(nest, None, "")]
        for leaf in leaves:
            if not isinstance(leaf, Tensor):
                raise RuntimeError(f"{self.op}: cannot {verb} a {type(leaf).__name__}")
        return leaves

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        args, rest = list(self.args), iter(inputs)
        for place in self.places:
            args[place] = _tree.refilled(args[place], rest)
        returned = self.func(*args)
        if self.has_aux and not (isinstance(returned, tuple) and len(returned) == 2):
            raise RuntimeError(f"{self.op}: with has_aux, the function must return (output, aux)")
        self.output, self.aux = returned if self.has_aux else (returned, None)
        return self.only_tensors(self.output, "differentiate"), _tree.tensors(self.aux)

    def and_aux(self, aux: Sequence[Tensor], *results: Any) -> Any:
        if self.has_aux:
            return (*results, _tree.refilled(self.aux, aux))
        return results if len(results) > 1 else results[0]

    def jacobians(self, derived: Any) -> Any:
        _, aux, blocks = derived
        rest = iter(blocks)
        nested = _tree.map_tensors(self.output, lambda _: _tree.refilled(self.chosen, rest))
        return self.and_aux(aux, nested)


def _in_order_of(nest: Any, other: Any, what: str) -> list[Tensor]:
    """The tensors of `other`, which is nested in the same way."""
    found = [own for _, own in _tree.paired(nest, other, what)]
    if len(found) != len(_tree.tensors(other)) or not all(isinstance(x, Tensor) for x in found):
        raise RuntimeError(f"{what} must be nested as {_tree.outline(nest)}")
    return found


def grad_and_value(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    def both(*args: Any, **kwargs: Any) -> Any:
        call = _Call("grad", functools.partial(func, **kwargs), args, argnums, has_aux)
        outputs, aux, gradients = _core._func_grad(call, call.inputs)
        return _tree.refilled(call.chosen, gradients), call.and_aux(aux, outputs[0])

    return _standing_for(func, both)


def grad(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """The function returns a 0-d tensor."""
    both = grad_and_value(func, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, value = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return _standing_for(func, gradient)


def vjp(func: _Function, *primals: Any, has_aux: bool = False) -> Any:
    """The result, and a function from its cotangent to the gradients of the primals."""
    call = _Call("vjp", func, primals, tuple(range(len(primals))), has_aux)
    outputs, aux, flat = _core._vjp(call, call.inputs)
    output = _tree.refilled(call.output, outputs)

    def pull_back(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        creates = _core.is_grad_enabled() if create_graph is None else create_graph
        given = _in_order_of(output, cotangents, "vjp: the cotangents")
        return _tree.refilled(primals, flat(given, creates))

    return call.and_aux(aux, output, pull_back)


def jvp(
    func: _Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """The result, and its rate of change as the primals move along the tangents."""
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp: the primals must be a tuple of the function's arguments")
    call = _Call("jvp", func, primals, tuple(range(len(primals))), has_aux)
    given = _in_order_of(primals, tangents, "jvp: the tangents")
    outputs, aux, found = _core._jvp(call, call.inputs, given, strict)
    return call.and_aux(aux, *(_tree.refilled(call.output, each) for each in (outputs, found)))


def linearize(func: _Function, *primals: Any) -> tuple[Any, _Function]:
    """The result, and `jvp` at that point as a function of the tangents."""
    output, pull_back = vjp(func, *primals)
    _, push_forward = vjp(pull_back, _tree.map_tensors(output, _core.zeros_like))
    return output, lambda *tangents: push_forward(tangents)[0]


def jacrev(
    func: _Function, argnums: _Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> _Function:
    """A row at a time, which suits few outputs."""

    def jacobian(*args: Any) -> Any:
        call = _Call("jacrev", func, args, argnums, has_aux)
        return call.jacobians(_core._jacrev(call, call.inputs, chunk_size))

    return _standing_for(func, jacobian)


def jacfwd(
    func: _Function, argnums: _Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> _Function:
    """A column at a time, which suits few inputs."""

    def jacobian(*args: Any) -> Any:
        call = _Call("jacfwd", func, args, argnums, has_aux)
        return call.jacobians(_core._jacfwd(call, call.inputs, randomness))

    return _standing_for(func, jacobian)


def hessian(func: _Function, argnums: _Argnums = 0) -> _Function:
    return jacfwd(jacrev(func, argnums), argnums)
