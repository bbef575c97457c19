"""DLPack's protocol: what weft asks of a producer, and how it answers a consumer."""

import contextlib
from collections.abc import Iterator
from typing import Any

from weft import _core, _types, cuda
from weft._core import Tensor

# DLPack's numbers for kinds of memory.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
# And for streams.
_DEFAULT_STREAM, _NO_ORDERING = 1, -1
_VERSION = (1, 0)


# A refusal is a BufferError, and also the error that weft raises for that cause outside DLPack.
class DLPackTypeError(BufferError, TypeError):
    pass


class DLPackValueError(BufferError, ValueError):
    pass


class DLPackRuntimeError(BufferError, RuntimeError):
    pass


_REFUSALS: dict[type[Exception], type[BufferError]] = {
    TypeError: DLPackTypeError,
    ValueError: DLPackValueError,
    RuntimeError: DLPackRuntimeError,
}


@contextlib.contextmanager
def _refusing(caller: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error) not in _REFUSALS:
            raise
        raise _REFUSALS[type(error)](f"{caller}: {error}") from None


def _own_stream(index: int) -> int:
    is_there = index < cuda.device_count()
    return (is_there and cuda.current_stream(index).cuda_stream) or _DEFAULT_STREAM


def _request_capsule(producer: Any, target: _types.device | None, copy: bool | None) -> Any:
    kind, index = (
        producer.__dlpack_device__() if hasattr(producer, "__dlpack_device__") else (_CPU, 0)
    )
    on_gpu = kind in (_CUDA, _MANAGED)
    is_readable = _core._cuda_device_count() > 0 if on_gpu else kind in (_CPU, _PINNED)
    # A producer makes the stream that it is given wait for its own work.
    oldest: dict[str, Any] = {"stream": _own_stream(index)} if on_gpu else {}
    versioned = oldest | {"max_version": _VERSION}
    newest = versioned if copy is None else versioned | {"copy": copy}
    if not is_readable and target is not None and target.type == "cpu":
        newest = {"max_version": _VERSION, "dl_device": (_CPU, 0), "copy": copy}
    try:
        # An older producer raises TypeError for a keyword that it lacks.
        for keywords in [versioned] if newest is versioned else [newest, versioned]:
            try:
                return producer.__dlpack__(**keywords)
            except TypeError as error:
                if isinstance(error, BufferError):
                    raise
        return producer.__dlpack__(**oldest)
    except BufferError as error:
        name = type(producer).__name__
        raise DLPackTypeError(f"from_dlpack: the {name} refuses its export: {error}") from error


def from_dlpack(
    array: Any, *, device: _types.device | str | int | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor from an object with `__dlpack__`, from a capsule, or from a buffer.

    It shares the memory where it can. With `copy=True` it never does, and with `copy=False` it
    raises BufferError where it cannot.
    """
    target = None if device is None else _types.device(device)
    source = _request_capsule(array, target, copy) if hasattr(array, "__dlpack__") else array
    with _refusing("from_dlpack"):
        tensor = _core._import_array(source, copy)
    if target is None:
        return tensor
    if target.type == "cuda" and target.index is None:
        target = _types.device("cuda", _core._cuda_current_device())
    if target.type == tensor.device.type and (tensor.is_cpu or target == tensor.device):
        return tensor
    if copy is False:
        raise DLPackValueError(
            f"from_dlpack: the array is on {tensor.device}, and cannot reach {target} with "
            "copy=False"
        )
    return tensor.to(target)


def _device_named(dl_device: Any) -> _types.device:
    kind, index = dl_device
    if kind == _CUDA and 0 <= index < _core._cuda_device_count():
        return _types.device("cuda", index)
    if (kind, index) == (_CPU, 0):
        return _types.device("cpu")
    raise BufferError(f"__dlpack__: there is no device {dl_device} to export to")


def export(tensor: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    """`Tensor.__dlpack__`."""
    target = tensor.device if dl_device is None else _device_named(dl_device)
    moves = target != tensor.device
    if moves and copy is False:
        raise DLPackValueError(
            f"__dlpack__: the tensor is on {tensor.device}, and cannot reach {target} with "
            "copy=False"
        )
    is_copy = moves or bool(copy)
    if is_copy:
        tensor = tensor.to(target) if moves else tensor.clone()
    if tensor.requires_grad:
        raise DLPackRuntimeError(
            "__dlpack__: cannot export a tensor that requires grad. Use detach()."
        )
    versioned = max_version is not None and max_version[0] >= _VERSION[0]
    # An error in computing the tensor is no refusal.
    _core.eval(tensor)
    with _refusing("__dlpack__"):
        capsule = _core._to_capsule(tensor, versioned, is_copy)
    if tensor.is_cuda and stream != _NO_ORDERING:
        consumer = cuda.ExternalStream(0 if stream in (None, _DEFAULT_STREAM) else stream, target)
        consumer._own.follow_work()
    return capsule
