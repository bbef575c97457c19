"""Sparse tensors, as in `torch.sparse`. `weft` itself has the functions that make them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from weft import _core, _types
from weft._core import Tensor

# Those that `weft` has too.
__all__ = ["sparse_coo_tensor", "sparse_csc_tensor", "sparse_csr_tensor", "spmm"]

mm = spmm = _core.mm
addmm = _core.addmm
softmax = _core._sparse_softmax
log_softmax = _core._sparse_log_softmax
sampled_addmm = _core._sparse_sampled_addmm


def sum(input: Tensor, dim: Any = None, dtype: _types.dtype | None = None) -> Tensor:
    return input.sum(dim, dtype=dtype)


def _made(make: Any, indices: Sequence[Any], values: Any, size: Any, **options: Any) -> Tensor:
    options.pop("check_invariants", None)  # They always are.
    data = _core.as_tensor(values, options.get("dtype"))
    given = (x if isinstance(x, Tensor) else _core.as_tensor(x, _types.int64) for x in indices)
    result: Tensor = make(*given, data, size, **options)
    return result


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    is_coalesced: bool | None = None,
    **options: Any,
) -> Tensor:
    """With only a size, it is all zeros."""
    if values is None:
        size = indices if size is None else size
        indices, values = [[] for _ in size], []
    result = _made(_core._sparse_coo_tensor, [indices], values, size, **options)
    return _coalesced(result) if is_coalesced else result


def sparse_csr_tensor(
    crow_indices: Any, col_indices: Any, values: Any, size: Any = None, **options: Any
) -> Tensor:
    return _made(_core._sparse_csr_tensor, [crow_indices, col_indices], values, size, **options)


def sparse_csc_tensor(
    ccol_indices: Any, row_indices: Any, values: Any, size: Any = None, **options: Any
) -> Tensor:
    return _made(_core._sparse_csc_tensor, [ccol_indices, row_indices], values, size, **options)


def _coalesced(tensor: Tensor) -> Tensor:
    """A leaf stays one."""
    if not tensor.is_leaf:
        return tensor.coalesce()
    return tensor.detach().coalesce().requires_grad_(tensor.requires_grad)


def _typed(dtype: _types.dtype, indices: Tensor, values: Tensor, size: Any = None) -> Tensor:
    return sparse_coo_tensor(indices, values, size, dtype=dtype)


FloatTensor = partial(_typed, _types.float32)
DoubleTensor = partial(_typed, _types.float64)
LongTensor = partial(_typed, _types.int64)


def _parts(tensor: Tensor) -> tuple[Tensor, ...]:
    if tensor.is_sparse:
        return tensor._indices(), tensor._values()
    if tensor.is_sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), tensor._values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor._values()


def _rebuild(layout: str, parts: Sequence[Tensor], shape: Any, requires_grad: bool) -> Tensor:
    """Pickles name this function, so it must keep its name and its parameters."""
    made: Tensor = getattr(_core, f"_{layout}_tensor")(*parts, shape, requires_grad=requires_grad)
    return made
