"""The GPU, whatever its kind."""

from weft import _types, cuda

is_available = cuda.is_available
device_count = cuda.device_count
synchronize = cuda.synchronize
current_device_index = cuda.current_device
set_device_index = cuda.set_device


def current_accelerator(check_available: bool = False) -> _types.device | None:
    return _types.device("cuda") if is_available() else None
