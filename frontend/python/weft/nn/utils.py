"""The clipping of gradients, as in `torch.nn.utils`."""

from collections.abc import Iterable

from weft import _core
from weft._core import Tensor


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
