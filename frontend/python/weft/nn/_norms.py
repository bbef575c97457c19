"""Modules that normalise."""

from typing import Any, ClassVar

from weft import _core
from weft._core import Tensor
from weft.nn import functional as F
from weft.nn._layers import _each, _Sizes, _Weighted

# fmt: off
__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "InstanceNorm1d",
    "InstanceNorm2d", "InstanceNorm3d", "LayerNorm", "RMSNorm", "SyncBatchNorm",
]
# fmt: on


class _Norm(_Weighted):
    def reset_parameters(self) -> None:
        _core._reset_scale_and_shift(self.weight, self.bias)


class LayerNorm(_Norm):
    def __init__(
        self,
        normalized_shape: _Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            normalized_shape=_each(normalized_shape, 1),
            eps=eps,
            elementwise_affine=elementwise_affine,
        )
        shape = self.normalized_shape if elementwise_affine else None
        self._add(shape, shape if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    def __init__(
        self,
        normalized_shape: _Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            normalized_shape=_each(normalized_shape, 1),
            eps=eps,
            elementwise_affine=elementwise_affine,
        )
        self._add(self.normalized_shape if elementwise_affine else None, None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_groups=num_groups, num_channels=num_channels, eps=eps, affine=affine)
        shape = num_channels if affine else None
        self._add(shape, shape if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _Tracking(_Norm):
    _image_dims: ClassVar[int]
    _version = 2

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features=num_features,
            eps=eps,
            momentum=momentum,
            affine=affine,
            track_running_stats=track_running_stats,
        )
        statistics = {
            "running_mean": _core.zeros(num_features, device=device, dtype=dtype),
            "running_var": _core.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": _core.tensor(0, device=device),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)
        shape = num_features if affine else None
        self._add(shape, shape if bias else None, device, dtype)

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            _core._reset_running_stats(*self._statistics())

    def _statistics(self) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        return self.running_mean, self.running_var, self.num_batches_tracked

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # A state of version 1 does not count batches, and one that names no version may not.
        if local_metadata.get("version", 1) < 2 and self.num_batches_tracked is not None:
            state_dict.setdefault(prefix + "num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args, **kwargs)


class _BatchNorm(_Tracking):
    def _check_input_dim(self, input: Tensor) -> None:
        _core._check_image_dims(input, self._image_dims)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        # If tracking is switched off later, PyTorch leaves the statistics alone. libtorch does not.
        is_frozen = self.training and not self.track_running_stats
        statistics = (None, None, None) if is_frozen else self._statistics()
        options = (self.training, True, self.momentum, self.eps)
        return _core._normalize_batch(input, self.weight, self.bias, *statistics, *options)


class BatchNorm1d(_BatchNorm):
    _image_dims = 1


class BatchNorm2d(_BatchNorm):
    _image_dims = 2


class BatchNorm3d(_BatchNorm):
    _image_dims = 3


class SyncBatchNorm(_BatchNorm):
    """In training, its statistics are over the batches of all the ranks."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)
        self.process_group = process_group

    def forward(self, input: Tensor) -> Any:
        is_frozen = self.training and not self.track_running_stats
        statistics = (None, None, None) if is_frozen else self._statistics()
        options = (self.training, self.momentum, self.eps, self.process_group)
        return _core._distributed.sync_batch_norm(
            input, self.weight, self.bias, *statistics, *options
        )

    @classmethod
    def convert_sync_batchnorm(cls, module: Any, process_group: Any = None) -> Any:
        """The module, with one of these that has the same tensors for each of its batch norms."""
        for name, child in list(module.named_children()):
            module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        if not isinstance(module, _BatchNorm):
            return module
        options = (module.eps, module.momentum, module.affine, module.track_running_stats)
        synced = cls(module.num_features, *options, process_group).train(module.training)
        synced._parameters.update(module._parameters)
        synced._buffers.update(module._buffers)
        return synced


class _InstanceNorm(_Tracking):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        tensors = (self.weight, self.bias, self.running_mean, self.running_var)
        return _core._normalize_instances(
            input, self._image_dims, *tensors, self.training, self.momentum or 0.0, self.eps
        )


class InstanceNorm1d(_InstanceNorm):
    _image_dims = 1


class InstanceNorm2d(_InstanceNorm):
    _image_dims = 2


class InstanceNorm3d(_InstanceNorm):
    _image_dims = 3
