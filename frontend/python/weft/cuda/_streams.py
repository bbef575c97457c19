"""Streams and events."""

import contextlib
from collections.abc import Iterator
from typing import Any

from weft import _core, _types
from weft.cuda import _devices
from weft.cuda._devices import Device, index_of, set_device

# fmt: off
__all__ = [
    "Event", "ExternalStream", "Stream", "current_stream", "default_stream", "set_stream", "stream",
]
# fmt: on


class Stream:
    """One of a pool of streams. Priorities change nothing. `with` makes it current."""

    def __init__(self, device: Device | None = None, priority: int = 0) -> None:
        self._own: Any = _core._cuda.pool_stream(priority < 0, index_of(device))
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
        self.wait_event(as_own(stream).record_event())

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

    def __init__(self, stream_ptr: int, device: Device | None = None) -> None:
        self._own = _core._cuda.external_stream(stream_ptr, index_of(device))
        self._scopes = []


def as_own(stream: Any) -> Stream:
    """One of PyTorch's streams serves too."""
    if isinstance(stream, Stream):
        return stream
    if not hasattr(stream, "cuda_stream"):
        raise TypeError(f"expected a CUDA stream, but got {type(stream).__name__}")
    return ExternalStream(stream.cuda_stream, stream.device.index)


def current_stream(device: Device | None = None) -> Stream:
    own = _core._cuda.current_stream(index_of(device))
    return ExternalStream(own.handle, own.index)


def default_stream(device: Device | None = None) -> Stream:
    return ExternalStream(0, device)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        set_device(as_own(stream).device)
        as_own(stream)._own.make_current()


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Makes the stream, and its device, current for a block."""
    if stream is None:
        yield
        return
    with _devices.device(as_own(stream).device):
        previous = current_stream()
        set_stream(stream)
        try:
            yield
        finally:
            set_stream(previous)


class Event:
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("weft's events cannot be shared between processes")
        self._own: Any = _core._cuda.Event(enable_timing)

    def record(self, stream: Stream | None = None) -> None:
        self._own.record(as_own(stream or current_stream())._own)

    def wait(self, stream: Stream | None = None) -> None:
        self._own.block(as_own(stream or current_stream())._own)

    def query(self) -> bool:
        return bool(self._own.query())

    def synchronize(self) -> None:
        self._own.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        return float(self._own.elapsed_time(end_event._own))
