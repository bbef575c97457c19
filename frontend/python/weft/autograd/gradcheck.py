"""Derivatives against finite differences."""

from collections.abc import Callable
from typing import Any

from weft import _core, _tree
from weft._core import Tensor
from weft.autograd._gradients import grad


class GradcheckError(RuntimeError):
    pass


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """By each input that requires grad, which should be float64. It always checks every element."""
    arguments = _as_tuple(inputs)
    problem = _core._gradcheck(
        lambda tensors: _tree.tensors(func(*_tree.refilled(arguments, tensors))),
        _tree.tensors(arguments),
        eps,
        atol,
        rtol,
        check_backward_ad,
        check_forward_ad,
        check_batched_grad,
    )
    if problem and raise_exception:
        raise GradcheckError(problem)
    return not problem


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **options: Any,
) -> bool:
    """`gradcheck` of the gradients, by the inputs and by `grad_outputs`."""
    arguments = _as_tuple(inputs)
    is_checked = [isinstance(x, Tensor) and x.requires_grad for x in arguments]

    def outputs(*given: Any) -> list[Tensor]:
        return [y for y in _tree.tensors(func(*given)) if y.requires_grad]

    def gradients(*given: Any) -> tuple[Tensor, ...]:
        own, seeds = given[: len(arguments)], given[len(arguments) :]
        by = [x for x, checked in zip(own, is_checked, strict=True) if checked]
        return grad(outputs(*own), by, seeds, create_graph=True, materialize_grads=True)

    if grad_outputs is None:
        grad_outputs = [_core.randn_like(y).requires_grad_() for y in outputs(*arguments)]
    modes = {"check_forward_ad": check_fwd_over_rev, "check_backward_ad": check_rev_over_rev}
    return gradcheck(gradients, arguments + _as_tuple(grad_outputs), **modes, **options)
