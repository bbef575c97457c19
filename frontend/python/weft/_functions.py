"""Ops whose arguments or results in Python do not fit a row of the tables."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from weft import _core, _types
from weft._core import Tensor
from weft.nn import functional as F

# fmt: off
__all__ = [
    "adaptive_avg_pool1d", "alias_copy", "as_strided_copy", "asarray", "atleast_1d",
    "atleast_2d", "atleast_3d", "broadcast_shapes", "celu", "celu_", "detach_copy",
    "diagonal_copy", "expand_copy", "frombuffer", "histogram", "lu", "narrow_copy",
    "native_channel_shuffle", "permute_copy", "rrelu", "rrelu_", "select_copy", "selu", "selu_",
    "slice_copy", "split_copy", "split_with_sizes_copy", "squeeze_copy", "t_copy", "tensordot",
    "threshold", "threshold_", "transpose_copy", "unbind_copy", "unfold_copy", "unique",
    "unique_consecutive", "unsqueeze_copy", "view_as_complex_copy", "view_as_real_copy",
    "view_copy",
]
# fmt: on


def _for_each(op: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
    def of_tensors(*tensors: Any) -> Any:
        given = tensors[0] if len(tensors) == 1 else tensors
        return op(given) if isinstance(given, Tensor) else tuple(map(op, given))

    return of_tensors


def _copying(view: Callable[..., Any]) -> Callable[..., Any]:
    dense = _for_each(lambda part: part.clone(memory_format=_types.contiguous_format))
    return lambda *args, **kwargs: dense(view(*args, **kwargs))


atleast_1d = _for_each(_core._atleast_1d)
atleast_2d = _for_each(_core._atleast_2d)
atleast_3d = _for_each(_core._atleast_3d)
as_strided_copy = _copying(Tensor.as_strided)
detach_copy = _copying(Tensor.detach)
diagonal_copy = _copying(Tensor.diagonal)
expand_copy = _copying(Tensor.expand)
narrow_copy: Callable[..., Any] = _copying(Tensor.narrow)
permute_copy = _copying(Tensor.permute)
select_copy = _copying(Tensor.select)
slice_copy = _copying(Tensor.slice)
split_copy = _copying(Tensor.split)
split_with_sizes_copy = _copying(Tensor.split_with_sizes)
squeeze_copy = _copying(Tensor.squeeze)
t_copy = _copying(Tensor.t)
transpose_copy = _copying(Tensor.transpose)
unbind_copy = _copying(Tensor.unbind)
unfold_copy = _copying(Tensor.unfold)
unsqueeze_copy = _copying(Tensor.unsqueeze)
view_copy = _copying(lambda input, size: input.contiguous().view(size))
alias_copy = _copying(lambda input: input)
view_as_complex_copy = _copying(_core.view_as_complex)
view_as_real_copy = _copying(_core.view_as_real)

adaptive_avg_pool1d = F.adaptive_avg_pool1d
celu = F.celu
celu_ = F.celu_
native_channel_shuffle = F.native_channel_shuffle
rrelu = F.rrelu
rrelu_ = F.rrelu_
selu = F.selu
selu_ = F.selu_
threshold = F.threshold
threshold_ = F.threshold_


def broadcast_shapes(*shapes: int | Sequence[int]) -> _types.Size:
    return _core.broadcast_tensors(_core.empty(()), *map(_core.empty, shapes))[0].shape


def _distinct(input: Tensor, dim: int | None, consecutive: bool, *wanted: bool) -> Any:
    values, *more = _core._unique_with_counts(input, dim, consecutive)
    return (values, *itertools.compress(more, wanted)) if any(wanted) else values


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    return _distinct(input, dim, False, return_inverse, return_counts)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _distinct(input, dim, True, return_inverse, return_counts)


def histogram(
    input: Tensor,
    bins: Any = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    low, high = range or (None, None)
    edges = bins if isinstance(bins, Tensor) else _core._bin_edges(input, bins, low, high)
    return _core.histogram(input, edges, weight=weight, density=density)


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    dims = dims.tolist() if isinstance(dims, Tensor) else dims
    own, other = (list(range(-dims, 0)), list(range(dims))) if isinstance(dims, int) else dims
    return _core._tensordot(a, b, own, other)


def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> Any:
    return tuple(_core._linalg_lu_factor_ex(A, pivot=pivot))[: 2 + get_infos]


def asarray(
    obj: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    tensor = _core.as_tensor(obj, dtype, device)
    tensor = tensor.clone() if copy else tensor
    return tensor.requires_grad_() if requires_grad else tensor


def frombuffer(
    buffer: Any,
    *,
    dtype: _types.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """It shares the buffer's memory."""
    import numpy

    data = numpy.frombuffer(
        buffer, numpy.uint8, -1 if count < 0 else count * dtype.itemsize, offset
    )
    return _core.from_numpy(data).view(dtype).requires_grad_(requires_grad)
