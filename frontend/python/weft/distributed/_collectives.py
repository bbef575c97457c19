"""Collectives on tensors. With `async_op`, each gives a `Work` to wait for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from weft._core import Tensor
from weft._core import _distributed as core

# fmt: off
__all__ = [
    "P2POp", "ReduceOp", "Work", "all_gather", "all_gather_into_tensor", "all_reduce", "all_to_all",
    "all_to_all_single", "barrier", "batch_isend_irecv", "broadcast", "gather", "irecv", "isend",
    "recv", "reduce", "reduce_scatter", "reduce_scatter_tensor", "scatter", "send",
]
# fmt: on

ReduceOp, Work = core.ReduceOp, core.Work
SUM = ReduceOp.SUM
Tensors = Sequence[Tensor]


def _run(collective: Callable[..., Any], group: Any, async_op: bool, *arguments: Any) -> Any:
    work = collective(*arguments, group, bool(async_op))
    return work if async_op else None


def all_reduce(tensor: Tensor, op: Any = SUM, group: Any = None, async_op: bool = False) -> Any:
    return _run(core.all_reduce, group, async_op, tensor, op)


def reduce(
    tensor: Tensor, dst: int, op: Any = SUM, group: Any = None, async_op: bool = False
) -> Any:
    return _run(core.reduce, group, async_op, tensor, dst, op)


def broadcast(tensor: Tensor, src: int, group: Any = None, async_op: bool = False) -> Any:
    return _run(core.broadcast, group, async_op, tensor, src)


def all_gather(
    tensor_list: Tensors, tensor: Tensor, group: Any = None, async_op: bool = False
) -> Any:
    return _run(core.all_gather, group, async_op, tensor_list, tensor)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> Any:
    return _run(core.all_gather_into_tensor, group, async_op, output_tensor, input_tensor)


def gather(
    tensor: Tensor,
    gather_list: Tensors | None = None,
    dst: int = 0,
    group: Any = None,
    async_op: bool = False,
) -> Any:
    return _run(core.gather, group, async_op, tensor, gather_list, dst)


def scatter(
    tensor: Tensor,
    scatter_list: Tensors | None = None,
    src: int = 0,
    group: Any = None,
    async_op: bool = False,
) -> Any:
    return _run(core.scatter, group, async_op, tensor, scatter_list, src)


def reduce_scatter(
    output: Tensor, input_list: Tensors, op: Any = SUM, group: Any = None, async_op: bool = False
) -> Any:
    return _run(core.reduce_scatter, group, async_op, output, input_list, op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: Any = SUM, group: Any = None, async_op: bool = False
) -> Any:
    return _run(core.reduce_scatter_tensor, group, async_op, output, input, op)


def all_to_all(
    output_tensor_list: Tensors,
    input_tensor_list: Tensors,
    group: Any = None,
    async_op: bool = False,
) -> Any:
    return _run(core.all_to_all, group, async_op, output_tensor_list, input_tensor_list)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Any = None,
    async_op: bool = False,
) -> Any:
    return _run(
        core.all_to_all_single,
        group,
        async_op,
        output,
        input,
        output_split_sizes,
        input_split_sizes,
    )


def barrier(group: Any = None, async_op: bool = False, device_ids: Any = None) -> Any:
    return _run(core.barrier, group, async_op)


def send(tensor: Tensor, dst: int, group: Any = None, tag: int = 0) -> None:
    core.send(tensor, dst, group, tag)


def recv(tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0) -> int:
    return int(core.recv(tensor, src, group, tag))


def isend(tensor: Tensor, dst: int, group: Any = None, tag: int = 0) -> Any:
    return core.isend(tensor, dst, group, tag)


def irecv(tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0) -> Any:
    return core.irecv(tensor, src, group, tag)


class P2POp(NamedTuple):
    op: Callable[..., Any]
    tensor: Tensor
    peer: int
    group: Any = None
    tag: int = 0


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Any]:
    return [op(*arguments) for op, *arguments in p2p_op_list]
