"""The GPUs: which there are, which is current, and their streams and events."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from weft import _core, _types, amp

# fmt: off
__all__ = [
    "Event", "ExternalStream", "Stream", "amp", "current_device", "current_stream",
    "default_stream", "device_count", "empty_cache", "get_device_name", "get_rng_state_all",
    "is_available", "is_bf16_supported", "manual_seed", "manual_seed_all", "set_device",
    "set_rng_state_all", "set_stream", "stream", "synchronize",
]
# fmt: on

# NVIDIA's wheels, which PyTorch and JAX bring, put the libraries where no loader looks.
for _entry in sys.path:
    for _folder in sorted(Path(_entry).glob("nvidia/*/lib")):
        _core._cuda.add_library_folder(str(_folder.absolute()))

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


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return is_available()


def manual_seed(seed: int) -> None:
    """One generator serves every device, so this seeds the CPU's too if there is a GPU."""
    if is_available():
        _core.default_generator.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state_all() -> list[_core.Tensor]:
    return [_core.default_generator.get_state() for _ in range(device_count())]


def set_rng_state_all(new_states: list[_core.Tensor]) -> None:
    for state in new_states[:1]:
        _core.default_generator.set_state(state)


class Stream:
    """One of a pool of streams. Priorities change nothing. `with` makes it current."""

    def __init__(self, device: _Device | None = None, priority: int = 0) -> None:
        self._own: Any = _core._cuda.pool_stream(priority < 0, _index(device))
        self._scopes: list[contextlib.AbstractContextManager[None]] = []

    @property
    def cuda_stream(self) -> int:
        return int(self._own.handle)

    @property
    def device_index(self) -> int:
        return int(self._own.index)

    @property
    def device(self) -> _types.device:
        return _types.device("cuda", self.device_index)

    def query(self) -> bool:
        return bool(self._own.query())

    def synchronize(self) -> None:
        self._own.synchronize()

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(_native(stream).record_event())

    def __enter__(self) -> "Stream":
        self._scopes.append(stream(self))
        self._scopes[-1].__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._scopes.pop().__exit__(*error)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"<weft.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"

    def _key(self) -> tuple[int, int]:
        return self.device_index, self.cuda_stream


class ExternalStream(Stream):
    """A stream of the host's, by the address that is its `cudaStream_t`."""

    def __init__(self, stream_ptr: int, device: _Device | None = None) -> None:
        self._own = _core._cuda.external_stream(stream_ptr, _index(device))
        self._scopes = []


def _native(stream: Any) -> Stream:
    """One of PyTorch's streams serves too."""
    if isinstance(stream, Stream):
        return stream
    if not hasattr(stream, "cuda_stream"):
        raise TypeError(f"expected a CUDA stream, but got {type(stream).__name__}")
    return ExternalStream(stream.cuda_stream, stream.device.index)


def current_stream(device: _Device | None = None) -> Stream:
    own = _core._cuda.current_stream(_index(device))
    return ExternalStream(own.handle, own.index)


def default_stream(device: _Device | None = None) -> Stream:
    return ExternalStream(0, device)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        set_device(_native(stream).device)
        _native(stream)._own.make_current()


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Makes the stream, and its device, current for a block."""
    if stream is None:
        yield
        return
    device, previous = current_device(), current_stream(_native(stream).device)
    set_stream(stream)
    try:
        yield
    finally:
        set_stream(previous)
        set_device(device)


class Event:
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("weft's events cannot be shared between processes")
        self._own: Any = _core._cuda.Event(enable_timing)

    def record(self, stream: Stream | None = None) -> None:
        self._own.record(_native(stream or current_stream())._own)

    def wait(self, stream: Stream | None = None) -> None:
        self._own.block(_native(stream or current_stream())._own)

    def query(self) -> bool:
        return bool(self._own.query())

    def synchronize(self) -> None:
        self._own.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        return float(self._own.elapsed_time(end_event._own))
