"""Whether there is a GPU to use."""

from weft import _core

__all__ = ["device_count", "is_available"]


def device_count() -> int:
    return _core._cuda_device_count()


def is_available() -> bool:
    return device_count() > 0
