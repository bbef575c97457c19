"""Collectives on whatever can be pickled. The ranks of a job must trust one another."""

import pickle
from typing import Any

from weft import _core, _types
from weft._core import _distributed as core
from weft.distributed._collectives import all_to_all_single, broadcast
from weft.distributed._job import get_process_group_ranks, get_rank

__all__ = ["all_gather_object", "broadcast_object_list", "gather_object"]


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    if get_rank(group) >= 0:
        object_list[:] = map(pickle.loads, core.gather_bytes(pickle.dumps(obj), group))


def _as_bytes(obj: Any) -> tuple[_core.Tensor, _core.Tensor]:
    """Their count, and the bytes."""
    data = pickle.dumps(obj)
    return _core.tensor(len(data)), _core._from_bytes(data, _types.uint8, [len(data)])


def _room_for(count: _core.Tensor) -> _core.Tensor:
    return _core.empty(int(count), dtype=_types.uint8)


def broadcast_object_list(
    object_list: list[Any], src: int = 0, group: Any = None, device: Any = None
) -> None:
    is_source = get_rank() == src
    count, data = _as_bytes(object_list if is_source else None)
    broadcast(count, src, group)
    data = data if is_source else _room_for(count)
    broadcast(data, src, group)
    if not is_source and get_rank(group) >= 0:
        object_list[:] = pickle.loads(_core._to_bytes(data))


def gather_object(
    obj: Any, object_gather_list: list[Any] | None = None, dst: int = 0, group: Any = None
) -> None:
    if get_rank(group) < 0:
        return
    count, data = _as_bytes(obj)
    counts = core.tracked_all_gather(count, group).tolist()
    is_target = get_rank() == dst
    found = _core.empty(sum(counts) * is_target, dtype=data.dtype)
    sent = [len(data) * (rank == dst) for rank in get_process_group_ranks(group)]
    all_to_all_single(found, data, [count * is_target for count in counts], sent, group)
    if is_target and object_gather_list is not None:
        object_gather_list[:] = (pickle.loads(_core._to_bytes(x)) for x in found.split(counts))
