"""Which GPUs there are, and which is current."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from weft import _core, _types

# fmt: off
__all__ = [
    "current_device", "device", "device_count", "device_of", "get_device_capability",
    "get_device_name", "get_device_properties", "init", "is_available", "is_bf16_supported",
    "is_initialized", "set_device", "synchronize",
]
# fmt: on

Device = _types.device | str | int


def index_of(device: Device | None) -> int:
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


def set_device(device: Device) -> None:
    _core._cuda_set_device(index_of(device))


def get_device_name(device: Device | None = None) -> str:
    return _core._cuda_device_name(index_of(device))


def synchronize(device: Device | None = None) -> None:
    """Runs this thread's pending in-place writes, and waits for the device's queued work."""
    _core._cuda_synchronize(index_of(device))


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return is_available()


def init() -> None:
    """Raises, saying why, if there is no GPU to use."""
    _core._cuda.start()


def is_initialized() -> bool:
    return bool(_core._cuda.is_in_use())


class DeviceProperties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def get_device_properties(device: Device | None = None) -> DeviceProperties:
    return DeviceProperties(get_device_name(device), *_core._cuda.properties(index_of(device)))


def get_device_capability(device: Device | None = None) -> tuple[int, int]:
    own = get_device_properties(device)
    return own.major, own.minor


@contextlib.contextmanager
def device(device: Device | None) -> Iterator[None]:
    """Makes a GPU current for a block. None, or a negative number, changes nothing."""
    if device is None or (isinstance(device, int) and device < 0):
        yield
        return
    previous = current_device()
    set_device(device)
    try:
        yield
    finally:
        set_device(previous)


def device_of(obj: _core.Tensor) -> contextlib.AbstractContextManager[None]:
    return device(obj.get_device())
