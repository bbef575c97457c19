"""Modules with parameters, under PyTorch's names and with its initial values."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from weft import _core
from weft._core import Tensor
from weft.nn import functional as F
from weft.nn._module import Configured
from weft.nn._parameter import Parameter

# fmt: off
__all__ = [
    "BatchNorm1d", "BatchNorm2d", "Conv1d", "Conv2d", "ConvTranspose2d", "Embedding", "GroupNorm",
    "LayerNorm", "Linear", "RMSNorm",
]
# fmt: on

_Sizes = int | Sequence[int]


def _each(sizes: _Sizes, rank: int) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * rank


class _Weighted(Configured):
    """Each of its weight and bias has a shape, or is None."""

    def _add(self, weight: _Sizes | None, bias: _Sizes | None, device: Any, dtype: Any) -> None:
        for name, shape in (("weight", weight), ("bias", bias)):
            self.register_parameter(
                name,
                None
                if shape is None
                else Parameter(_core.empty(shape, device=device, dtype=dtype)),
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _core._reset_weights(self.weight, self.bias)


class Linear(_Weighted):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in_features=in_features, out_features=out_features)
        self._add((out_features, in_features), out_features if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class _Conv(_Weighted):
    _rank: ClassVar[int]
    _convolve: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes | str = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=_each(kernel_size, self._rank),
            stride=_each(stride, self._rank),
            padding=padding if isinstance(padding, str) else _each(padding, self._rank),
            dilation=_each(dilation, self._rank),
            groups=groups,
            padding_mode=padding_mode,
        )
        shape = _core._filter_sizes(in_channels, out_channels, groups, self.kernel_size, False)
        self._add(shape, out_channels if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            sides = None if padding == "same" else padding
            window = (self.kernel_size, self.dilation)
            input, padding = _core._pad_for_filters(input, sides, *window, self.padding_mode), 0
        return type(self)._convolve(
            input, weight, bias, self.stride, padding, self.dilation, self.groups
        )


class Conv1d(_Conv):
    _rank = 1
    _convolve = F.conv1d


class Conv2d(_Conv):
    _rank = 2
    _convolve = F.conv2d


class ConvTranspose2d(_Weighted):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=_each(kernel_size, 2),
            stride=_each(stride, 2),
            padding=_each(padding, 2),
            output_padding=_each(output_padding, 2),
            groups=groups,
            dilation=_each(dilation, 2),
        )
        shape = _core._filter_sizes(in_channels, out_channels, groups, self.kernel_size, True)
        self._add(shape, out_channels if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.conv_transpose2d(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            self.output_padding,
            self.groups,
            self.dilation,
        )


class Embedding(_Weighted):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_idx is not None and -num_embeddings <= padding_idx < 0:
            padding_idx += num_embeddings
        super().__init__(
            num_embeddings=num_embeddings,
            embedding_dim=embedding_dim,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
        )
        self.weight = Parameter(
            _core.empty(num_embeddings, embedding_dim, device=device, dtype=dtype)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _core._reset_embedding(self.weight, self.padding_idx)

    def _fill_padding_idx_with_zero(self) -> None:
        _core._clear_padding_row(self.weight, self.padding_idx)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
        )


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
    ) -> None:
        super().__init__(num_groups=num_groups, num_channels=num_channels, eps=eps, affine=affine)
        shape = num_channels if affine else None
        self._add(shape, shape, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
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
        self._add(shape, shape, device, dtype)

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
