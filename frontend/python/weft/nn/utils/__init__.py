"""Clipping gradients and reshaping parameters, as in `torch.nn.utils`."""

from collections.abc import Iterable

from weft import _core
from weft._core import Tensor
from weft.nn.utils import rnn as rnn
from weft.nn.utils._weight_hooks import *  # noqa: F403


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Gives the norm that the gradients had together."""
    return _core._clip_gradients(
        _listed(parameters), max_norm, float(norm_type), error_if_nonfinite
    )


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    _core._clip_grad_value_(_listed(parameters), clip_value)


clip_grad_norm = clip_grad_norm_


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    return _core._parameters_to_vector(list(parameters))


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    _core._vector_to_parameters(vec, list(parameters))
