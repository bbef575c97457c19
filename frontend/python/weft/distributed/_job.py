"""Joining the job, and its groups of ranks."""

import datetime
from collections.abc import Iterable
from typing import Any

from weft._core import _distributed as core

# fmt: off
__all__ = [
    "Backend", "ProcessGroup", "destroy_process_group", "get_backend", "get_global_rank",
    "get_group_rank", "get_node_local_rank", "get_process_group_ranks", "get_rank",
    "get_world_size", "group", "init_process_group", "is_available", "is_gloo_available",
    "is_initialized", "is_mpi_available", "is_nccl_available", "new_group",
]
# fmt: on

ProcessGroup = core.ProcessGroup
_WORLD = ProcessGroup()
is_initialized = core.is_initialized
is_mpi_available = core.is_mpi_available
is_nccl_available = core.is_nccl_available


class Backend:
    MPI, NCCL, GLOO = "mpi", "nccl", "gloo"


class group:
    WORLD = _WORLD


def is_available() -> bool:
    return True


def is_gloo_available() -> bool:
    return False


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    *,
    device_id: Any = None,
    communicator: Any = None,
) -> None:
    """The launcher says who the ranks are. "gloo" means MPI.

    `communicator` is mpi4py's, or the address that an `MPI_Comm` is.
    """
    name = (backend or "mpi").lower()
    seconds = None if timeout is None else timeout.total_seconds()
    handle = int(getattr(communicator, "handle", communicator or 0))
    core.start("mpi" if name == "gloo" else name, seconds, handle, device_id)
    found = get_rank(), get_world_size()
    if rank not in (-1, found[0]) or world_size not in (-1, found[1]):
        raise ValueError(
            f"init_process_group: asked to be rank {rank} of {world_size}, but the launcher made "
            f"this rank {found[0]} of {found[1]}. Start the program with mpirun -n {world_size}."
        )


def destroy_process_group(group: Any = None) -> None:
    """Any other group than the whole job lasts as long as that."""
    if group is None or group is _WORLD:
        core.destroy_process_group()


def new_group(ranks: Iterable[int] | None = None, timeout: Any = None, backend: Any = None) -> Any:
    """Every rank calls it. The group has the job's timeout and backend."""
    return core.new_group(list(range(get_world_size()) if ranks is None else ranks))


def get_backend(group: Any = None) -> str:
    return str(core.get_backend())


def get_rank(group: Any = None) -> int:
    return int(core.get_rank(group))


def get_world_size(group: Any = None) -> int:
    return int(core.get_world_size(group))


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    return int(
        core.get_local_rank() if is_initialized() or fallback_rank is None else fallback_rank
    )


def get_process_group_ranks(group: Any = None) -> list[int]:
    return list(core.get_process_group_ranks(group))


def get_global_rank(group: Any, group_rank: int) -> int:
    return get_process_group_ranks(group)[group_rank]


def get_group_rank(group: Any, global_rank: int) -> int:
    return get_process_group_ranks(group).index(global_rank)
