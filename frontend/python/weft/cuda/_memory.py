"""The bytes that weft holds on a GPU. A tensor that has not been computed holds none."""

from weft import _core
from weft.cuda._devices import Device, index_of, is_initialized

# fmt: off
__all__ = [
    "empty_cache", "max_memory_allocated", "max_memory_reserved", "mem_get_info",
    "memory_allocated", "memory_reserved", "reset_peak_memory_stats",
]
# fmt: on


def _count(name: str, device: Device | None) -> int:
    return int(getattr(_core._cuda.memory_use(index_of(device)), name)) if is_initialized() else 0


def memory_allocated(device: Device | None = None) -> int:
    return _count("allocated", device)


def max_memory_allocated(device: Device | None = None) -> int:
    return _count("peak_allocated", device)


def memory_reserved(device: Device | None = None) -> int:
    """Also the freed blocks that are kept for reuse."""
    return _count("reserved", device)


def max_memory_reserved(device: Device | None = None) -> int:
    return _count("peak_reserved", device)


def reset_peak_memory_stats(device: Device | None = None) -> None:
    _core._cuda.reset_peaks(index_of(device))


def mem_get_info(device: Device | None = None) -> tuple[int, int]:
    """The card's free and total bytes, whoever uses them."""
    index = index_of(device)
    return _core._cuda.free_bytes(index), _core._cuda.properties(index)[2]


def empty_cache() -> None:
    _core._cuda_empty_cache()
