"""Collectives on whatever can be pickled. The ranks of a job must trust one another."""

import pickle
from typing import Any

from weft import _core, _types
from weft._core import _distributed as core
from weft.distributed._collectives import all_to_all_single, broadcast, recv, scatter, send
from weft.distributed._job import get_process_group_ranks, get_rank

# fmt: off
__all__ = [
    "all_gather_object", "broadcast_object_list", "gather_object", "recv_object_list",
    "scatter_object_list", "send_object_list",
]
# fmt: on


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


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int = 0,
    group: Any = None,
) -> None:
    if get_rank(group) < 0:
        return
    ranks = get_process_group_ranks(group)
    parts = list(map(_as_bytes, scatter_object_input_list or [])) if get_rank() == src else []
    count = _core.tensor(0)
    scatter(count, [own for own, _ in parts] or None, src, group)
    found = _room_for(count)
    data = _core.cat([own for _, own in parts]) if parts else found.new_empty(0)
    sent = [len(own) for _, own in parts] or [0] * len(ranks)
    all_to_all_single(found, data, [len(found) * (rank == src) for rank in ranks], sent, group)
    scatter_object_output_list[0] = pickle.loads(_core._to_bytes(found))


def send_object_list(
    object_list: list[Any], dst: int, group: Any = None, device: Any = None
) -> None:
    for part in _as_bytes(object_list):
        send(part, dst, group)


def recv_object_list(
    object_list: list[Any], src: int | None = None, group: Any = None, device: Any = None
) -> int:
    """Gives the sender's rank."""
    count = _core.tensor(0)
    sender = recv(count, src, group)
    data = _room_for(count)
    recv(data, sender, group)
    object_list[:] = pickle.loads(_core._to_bytes(data))
    return sender
