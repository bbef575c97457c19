"""Modules that are only a function and its options."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from weft import _core
from weft._core import Tensor
from weft.nn import functional as F
from weft.nn._module import Configured, Module

# fmt: off
__all__ = [
    "Dropout", "Dropout2d", "ELU", "Flatten", "GELU", "Hardtanh", "Identity", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "ReLU", "SiLU", "Sigmoid", "Softmax", "Softmax2d", "Softmin",
    "Softplus", "Tanh", "Unflatten",
]
# fmt: on


class Identity(Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class _Call(Configured):
    _function: ClassVar[Callable[..., Any]]

    def forward(self, input: Tensor) -> Any:
        return type(self)._function(input, **self._options())


class _Dropout(_Call):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p=p, inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return type(self)._function(input, self.p, self.training, self.inplace)


class Dropout(_Dropout):
    _function = F.dropout


class Dropout2d(_Dropout):
    _function = F.dropout2d


class Flatten(_Call):
    _function = _core.flatten

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__(start_dim=start_dim, end_dim=end_dim)


class ReLU(Configured):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)

    def forward(self, input: Tensor) -> Any:
        return F.relu(input, self.inplace)


class LeakyReLU(_Call):
    _function = F.leaky_relu

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope=negative_slope, inplace=inplace)


class ELU(_Call):
    _function = F.elu

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)


class GELU(_Call):
    _function = F.gelu

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=approximate)


class SiLU(_Call):
    _function = F.silu

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)


class Sigmoid(_Call):
    _function = F.sigmoid


class LogSigmoid(_Call):
    _function = F.logsigmoid


class Tanh(_Call):
    _function = F.tanh


class Hardtanh(_Call):
    _function = F.hardtanh

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(min_val=min_val, max_val=max_val, inplace=inplace)


class Softplus(_Call):
    _function = F.softplus

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(beta=beta, threshold=threshold)


class _AlongClasses(_Call):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class Softmax(_AlongClasses):
    _function = F.softmax


class Softmin(_AlongClasses):
    _function = F.softmin


class LogSoftmax(_AlongClasses):
    _function = F.log_softmax


class Softmax2d(Module):
    def forward(self, input: Tensor) -> Tensor:
        if input.dim() not in (3, 4):
            raise ValueError(f"Softmax2d: shape {input.shape} is not an image or a batch of them")
        return input.softmax(-3)


class Unflatten(Configured):
    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__(dim=dim, unflattened_size=unflattened_size)

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
