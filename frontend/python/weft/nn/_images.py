"""Modules that pool, pad or resize."""

from collections.abc import Sequence
from typing import Any, ClassVar

from weft._core import Tensor
from weft.nn import functional as F
from weft.nn._module import Configured
from weft.nn._stateless import _Call

# fmt: off
__all__ = [
    "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "CircularPad1d",
    "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d",
    "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "Upsample", "UpsamplingBilinear2d",
    "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]
# fmt: on

_Sizes = int | Sequence[int]
_Wanted = int | Sequence[int | None]
_Scales = float | Sequence[float] | None


class _Pool(_Call):
    def __init__(
        self, kernel_size: _Sizes, stride: _Sizes | None, padding: _Sizes, **options: Any
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            **options,
        )


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size,
            stride,
            padding,
            dilation=dilation,
            return_indices=return_indices,
            ceil_mode=ceil_mode,
        )


class _MaxUnpool(_Pool):
    def __init__(
        self, kernel_size: _Sizes, stride: _Sizes | None = None, padding: _Sizes = 0
    ) -> None:
        super().__init__(kernel_size, stride, padding)

    def forward(  # type: ignore[override]
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Any:
        return type(self)._function(input, indices, output_size=output_size, **self._options())


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(
            kernel_size,
            stride,
            padding,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            divisor_override=divisor_override,
        )


class AvgPool1d(_Pool):
    _function = F.avg_pool1d

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad
        )


class _AdaptiveAvgPool(_Call):
    def __init__(self, output_size: _Wanted) -> None:
        super().__init__(output_size=output_size)


class _AdaptiveMaxPool(_Call):
    def __init__(self, output_size: _Wanted, return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, return_indices=return_indices)


class _Pad(Configured):
    _form: ClassVar[tuple[str, int]]  # The mode, and how many sides there are.

    def __init__(self, padding: _Sizes, **options: Any) -> None:
        super().__init__(
            padding=tuple(padding) if isinstance(padding, Sequence) else (padding,) * self._form[1],
            **options,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._form[0], getattr(self, "value", None))


class _ConstantPad(_Pad):
    def __init__(self, padding: _Sizes, value: float) -> None:
        super().__init__(padding, value=value)


class MaxPool1d(_MaxPool):
    _function = F.max_pool1d


class MaxPool2d(_MaxPool):
    _function = F.max_pool2d


class MaxPool3d(_MaxPool):
    _function = F.max_pool3d


class MaxUnpool1d(_MaxUnpool):
    _function = F.max_unpool1d


class MaxUnpool2d(_MaxUnpool):
    _function = F.max_unpool2d


class MaxUnpool3d(_MaxUnpool):
    _function = F.max_unpool3d


class AvgPool2d(_AvgPool):
    _function = F.avg_pool2d


class AvgPool3d(_AvgPool):
    _function = F.avg_pool3d


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    _function = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    _function = F.adaptive_avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    _function = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    _function = F.adaptive_max_pool3d


class ConstantPad1d(_ConstantPad):
    _form = ("constant", 2)


class ConstantPad2d(_ConstantPad):
    _form = ("constant", 4)


class ConstantPad3d(_ConstantPad):
    _form = ("constant", 6)


class ZeroPad1d(_Pad):
    _form = ("constant", 2)


class ZeroPad2d(_Pad):
    _form = ("constant", 4)


class ZeroPad3d(_Pad):
    _form = ("constant", 6)


class ReflectionPad1d(_Pad):
    _form = ("reflect", 2)


class ReflectionPad2d(_Pad):
    _form = ("reflect", 4)


class ReflectionPad3d(_Pad):
    _form = ("reflect", 6)


class ReplicationPad1d(_Pad):
    _form = ("replicate", 2)


class ReplicationPad2d(_Pad):
    _form = ("replicate", 4)


class ReplicationPad3d(_Pad):
    _form = ("replicate", 6)


class CircularPad1d(_Pad):
    _form = ("circular", 2)


class CircularPad2d(_Pad):
    _form = ("circular", 4)


class CircularPad3d(_Pad):
    _form = ("circular", 6)


class Upsample(_Call):
    _function = F.interpolate

    def __init__(
        self,
        size: _Sizes | None = None,
        scale_factor: _Scales = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__(
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            recompute_scale_factor=recompute_scale_factor,
        )


class UpsamplingNearest2d(Upsample):
    def __init__(self, size: _Sizes | None = None, scale_factor: _Scales = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    def __init__(self, size: _Sizes | None = None, scale_factor: _Scales = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
