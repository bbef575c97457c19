"""What `copy.copy` and `copy.deepcopy` do with a tensor."""

import copy
from typing import Any

from weft import _core
from weft._core import Tensor

_COPIED_STORAGES = "weft.storages"


def leaf_of_class(kind: Any, data: Tensor, requires_grad: bool) -> Tensor:
    """A tensor of that class over `data`. As for any object, no constructor runs."""
    leaf = data
    if kind is not Tensor:
        leaf = Tensor.__new__(kind)
        Tensor.__init__(leaf)
        leaf.data = data
    return leaf.requires_grad_(requires_grad)


def shallow_copy(tensor: Tensor) -> Tensor:
    """It shares the tensor's memory."""
    result = leaf_of_class(type(tensor), tensor.detach(), tensor.requires_grad)
    vars(result).update(vars(tensor))
    return result


def deep_copy(tensor: Tensor, memo: dict[Any, Any] | None) -> Tensor:
    """Tensors that share memory, and are copied in one call, share the copy of it."""
    if not tensor.is_leaf:
        raise RuntimeError("deepcopy: only a leaf can be copied. Use detach() or clone().")
    memo = {} if memo is None else memo
    data = _core._in_copied_storage(tensor, memo.setdefault(_COPIED_STORAGES, {}))
    result = memo[id(tensor)] = leaf_of_class(type(tensor), data, tensor.requires_grad)
    if (gradient := tensor.grad) is not None:
        result.grad = copy.deepcopy(gradient if gradient.is_leaf else gradient.detach(), memo)
    vars(result).update(copy.deepcopy(vars(tensor), memo))
    return result
