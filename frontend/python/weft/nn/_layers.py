"""Modules with parameters, under PyTorch's names and with its initial values."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from weft import _core
from weft._core import Tensor
from weft.nn import functional as F
from weft.nn._module import Configured
from weft.nn._parameter import Parameter

# fmt: off
__all__ = [
    "Bilinear", "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d",
    "ConvTranspose3d", "Embedding", "EmbeddingBag", "Linear", "PReLU",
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


class Conv3d(_Conv):
    _rank = 3
    _convolve = F.conv3d


class _ConvTranspose(_Weighted):
    _rank: ClassVar[int]
    _convolve: ClassVar[Callable[..., Tensor]]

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
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f"a transposed convolution pads with zeros, not by {padding_mode!r}")
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=_each(kernel_size, self._rank),
            stride=_each(stride, self._rank),
            padding=_each(padding, self._rank),
            output_padding=_each(output_padding, self._rank),
            groups=groups,
            dilation=_each(dilation, self._rank),
        )
        shape = _core._filter_sizes(in_channels, out_channels, groups, self.kernel_size, True)
        self._add(shape, out_channels if bias else None, device, dtype)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            extra = _core._output_padding(
                input, output_size, self.kernel_size, self.stride, self.padding, self.dilation
            )
        return type(self)._convolve(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            extra,
            self.groups,
            self.dilation,
        )


class ConvTranspose1d(_ConvTranspose):
    _rank = 1
    _convolve = F.conv_transpose1d


class ConvTranspose2d(_ConvTranspose):
    _rank = 2
    _convolve = F.conv_transpose2d


class ConvTranspose3d(_ConvTranspose):
    _rank = 3
    _convolve = F.conv_transpose3d


class Bilinear(_Weighted):
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in1_features=in1_features, in2_features=in2_features, out_features=out_features
        )
        self._add(
            (out_features, in1_features, in2_features),
            out_features if bias else None,
            device,
            dtype,
        )

    def reset_parameters(self) -> None:
        _core._reset_uniformly(list(self.parameters(False)), self.in1_features)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)


class PReLU(Configured):
    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(num_parameters=num_parameters, init=init)
        self.weight = Parameter(_core.empty(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.weight.detach().fill_(self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class _Table(_Weighted):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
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
            sparse=sparse,
        )
        table = _core.empty(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.weight = Parameter(table if _weight is None else _weight, not _freeze)
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any
    ) -> Self:
        rows, features = embeddings.shape
        kwargs["_weight"] = embeddings
        module = cls(rows, features, *args, **kwargs)
        module.weight.requires_grad = not freeze
        return module

    def reset_parameters(self) -> None:
        _core._reset_embedding(self.weight, self.padding_idx)

    def _fill_padding_idx_with_zero(self) -> None:
        _core._clear_padding_row(self.weight, self.padding_idx)


class EmbeddingBag(_Table):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        table = (
            num_embeddings,
            embedding_dim,
            padding_idx,
            max_norm,
            norm_type,
            scale_grad_by_freq,
        )
        super().__init__(*table, sparse, _weight, False, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        table = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse)
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            *table,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )


class Embedding(_Table):
    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )
