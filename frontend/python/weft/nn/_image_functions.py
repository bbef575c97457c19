"""Pooling and resizing."""

from collections.abc import Callable, Sequence
from typing import Any

from weft import _core
from weft._core import Tensor

# fmt: off
__all__ = [
    "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices", "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices", "interpolate", "max_pool1d", "max_pool1d_with_indices",
    "max_pool2d", "max_pool2d_with_indices", "max_pool3d", "max_pool3d_with_indices",
    "max_unpool1d", "max_unpool2d", "max_unpool3d", "upsample", "upsample_bilinear",
    "upsample_nearest",
]
# fmt: on

_Sizes = int | Sequence[int]
_Wanted = int | Sequence[int | None]
_Scales = float | Sequence[float] | None
_Function = Callable[..., Any]


def _max_pool(plain: _Function, with_indices: _Function) -> _Function:
    def max_pool(
        input: Tensor,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        pool = with_indices if return_indices else plain
        return pool(
            input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode
        )

    return max_pool


def _with_indices(pool: _Function) -> _Function:
    return lambda *args, **kwargs: pool(*args, **kwargs | {"return_indices": True})


def _max_unpool(rank: int) -> _Function:
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        return _core._max_unpool(input, indices, rank, kernel_size, stride, padding, output_size)

    return max_unpool


def _filled(input: Tensor, sizes: _Wanted, rank: int | None = None) -> _Sizes:
    """None stands for the input's own size."""
    if not isinstance(sizes, Sequence):
        return sizes
    if rank not in (None, len(sizes)):
        raise RuntimeError(f"the output size {sizes} must be {rank} numbers")
    return [input.size(k - len(sizes)) if size is None else size for k, size in enumerate(sizes)]


def _adaptive_max_pool(pool: _Function) -> _Function:
    def adaptive_max_pool(input: Tensor, output_size: _Wanted, return_indices: bool = False) -> Any:
        both = pool(input, _filled(input, output_size))
        return both if return_indices else both[0]

    return adaptive_max_pool


max_pool1d = _max_pool(_core.max_pool1d, _core._max_pool1d_with_indices)
max_pool1d_with_indices = _with_indices(max_pool1d)
max_unpool1d = _max_unpool(1)
adaptive_max_pool1d = _adaptive_max_pool(_core._adaptive_max_pool1d)
adaptive_max_pool1d_with_indices = _with_indices(adaptive_max_pool1d)
max_pool2d = _max_pool(_core.max_pool2d, _core._max_pool2d_with_indices)
max_pool2d_with_indices = _with_indices(max_pool2d)
max_unpool2d = _max_unpool(2)
adaptive_max_pool2d = _adaptive_max_pool(_core._adaptive_max_pool2d)
adaptive_max_pool2d_with_indices = _with_indices(adaptive_max_pool2d)
max_pool3d = _max_pool(_core.max_pool3d, _core._max_pool3d_with_indices)
max_pool3d_with_indices = _with_indices(max_pool3d)
max_unpool3d = _max_unpool(3)
adaptive_max_pool3d = _adaptive_max_pool(_core._adaptive_max_pool3d)
adaptive_max_pool3d_with_indices = _with_indices(adaptive_max_pool3d)


def adaptive_avg_pool2d(input: Tensor, output_size: _Wanted) -> Tensor:
    return _core._adaptive_avg_pool2d(input, _filled(input, output_size, 2))


def adaptive_avg_pool3d(input: Tensor, output_size: _Wanted) -> Tensor:
    return _core._adaptive_avg_pool3d(input, _filled(input, output_size, 3))


def interpolate(
    input: Tensor,
    size: _Sizes | None = None,
    scale_factor: _Scales = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    given = [] if scale_factor is None else scale_factor
    scales = [float(scale) for scale in (given if isinstance(given, Sequence) else [given])]
    return _core._interpolate(
        input, size, scales, mode, align_corners, bool(recompute_scale_factor), antialias
    )


upsample = interpolate


def upsample_nearest(
    input: Tensor, size: _Sizes | None = None, scale_factor: _Scales = None
) -> Tensor:
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: _Sizes | None = None, scale_factor: _Scales = None
) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear", True)
