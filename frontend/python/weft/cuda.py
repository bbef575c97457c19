"""The GPUs: which there are, which is current, and waiting for one."""

from weft import _core, _types

__all__ = [
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "is_available",
    "set_device",
    "synchronize",
]

_Device = _types.device | str | int


def _index(device: _Device | None) -> int:
    """-1 stands for the current device."""
    named = _types.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"expected a CUDA device, but got {named}")
    return -1 if named.index is None else named.index


def device_count() -> int:
    return _core._cuda_device_count()


def is_available() -> bool:
    return device_count() > 0


def current_device() -> int:
    return _core._cuda_current_device()


def set_device(device: _Device) -> None:
    _core._cuda_set_device(_index(device))


def get_device_name(device: _Device | None = None) -> str:
    return _core._cuda_device_name(_index(device))


def synchronize(device: _Device | None = None) -> None:
    """Runs this thread's pending in-place writes, and waits for the device's queued work."""
    _core._cuda_synchronize(_index(device))


def empty_cache() -> None:
    _core._cuda_empty_cache()
