"""Modules that learn their first size from their first input, or from a state that they load.

Until then their tensors are empty. They keep their identity, so an optimiser may be made first.
"""

from typing import Any, ClassVar

from weft._core import Tensor
from weft.nn import _layers, _norms
from weft.nn._module import Module

# fmt: off
__all__ = [
    "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d",
    "LazyInstanceNorm1d", "LazyInstanceNorm2d", "LazyInstanceNorm3d", "LazyLinear",
]
# fmt: on


class _Lazy(Module):
    _size_dim: ClassVar[int]  # Of the input.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        self._arguments = (args, kwargs)

    def _become(self, size: int) -> None:
        """It turns into the plain module."""
        args, kwargs = vars(self).pop("_arguments")
        plain: Any = next(base for base in type(self).__mro__ if not issubclass(base, _Lazy))
        self.__class__ = plain
        model = type(self)(size, *args, **kwargs)
        vars(self).update(model._options())
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.data = getattr(model, name).to(tensor)

    def forward(self, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        self._become(input.size(self._size_dim))
        return self.forward(input, *args, **kwargs)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        saved = state_dict.get(prefix + "weight", state_dict.get(prefix + "running_mean"))
        if saved is None or saved.numel() == 0:
            return super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
        is_first = saved.dim() == 1 or isinstance(self, _layers._ConvTranspose)
        self._become(saved.size(0) if is_first else saved.size(1) * getattr(self, "groups", 1))
        return self._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class LazyLinear(_Lazy, _layers.Linear):
    _size_dim = -1


class LazyConv1d(_Lazy, _layers.Conv1d):
    _size_dim = -2


class LazyConv2d(_Lazy, _layers.Conv2d):
    _size_dim = -3


class LazyConv3d(_Lazy, _layers.Conv3d):
    _size_dim = -4


class LazyConvTranspose1d(_Lazy, _layers.ConvTranspose1d):
    _size_dim = -2


class LazyConvTranspose2d(_Lazy, _layers.ConvTranspose2d):
    _size_dim = -3


class LazyConvTranspose3d(_Lazy, _layers.ConvTranspose3d):
    _size_dim = -4


class LazyBatchNorm1d(_Lazy, _norms.BatchNorm1d):
    _size_dim = 1


class LazyBatchNorm2d(_Lazy, _norms.BatchNorm2d):
    _size_dim = 1


class LazyBatchNorm3d(_Lazy, _norms.BatchNorm3d):
    _size_dim = 1


class LazyInstanceNorm1d(_Lazy, _norms.InstanceNorm1d):
    _size_dim = -2


class LazyInstanceNorm2d(_Lazy, _norms.InstanceNorm2d):
    _size_dim = -3


class LazyInstanceNorm3d(_Lazy, _norms.InstanceNorm3d):
    _size_dim = -4
