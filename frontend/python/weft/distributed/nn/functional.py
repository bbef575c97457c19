"""Each gives new tensors. Their derivatives are of the sum of all the ranks' losses."""

from collections.abc import Sequence
from typing import Any

from weft import _core
from weft._core import Tensor
from weft._core import _distributed as core
from weft.distributed._collectives import SUM, ReduceOp

# fmt: off
__all__ = [
    "all_gather", "all_reduce", "all_to_all", "all_to_all_single", "broadcast", "reduce_scatter",
]
# fmt: on


def all_reduce(tensor: Tensor, op: Any = SUM, group: Any = None) -> Any:
    return core.tracked_all_reduce(tensor, op, group)


def broadcast(tensor: Tensor, src: int, group: Any = None) -> Any:
    return core.tracked_broadcast(tensor, src, group)


def all_gather(tensor: Tensor, group: Any = None) -> Any:
    return core.tracked_all_gather(tensor, group).unbind()


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: Any = SUM, group: Any = None
) -> Any:
    if op not in (SUM, ReduceOp.AVG):
        raise ValueError("reduce_scatter: only a sum or a mean has a derivative")
    total = core.tracked_reduce_scatter(_core.stack(list(input_list)), group)
    return total if op == SUM else total / len(input_list)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Any = None,
) -> Any:
    return core.tracked_all_to_all(input, output_split_sizes, input_split_sizes, group)


def all_to_all(
    output_tensor_list: Sequence[Tensor], input_tensor_list: Sequence[Tensor], group: Any = None
) -> Any:
    """The outputs say only what shapes to expect."""
    received, sent = ([x.numel() for x in each] for each in (output_tensor_list, input_tensor_list))
    flat = _core.cat([x.flatten() for x in input_tensor_list])
    parts = core.tracked_all_to_all(flat, received, sent, group).split(received)
    return tuple(x.view_as(like) for x, like in zip(parts, output_tensor_list, strict=True))
