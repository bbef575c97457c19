"""`save` and `load`. The formats are in C++; this handles streams and `map_location`."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from weft import _core, _structure, _types
from weft._core import Tensor

__all__ = ["load", "load_metadata", "save"]

_File = str | bytes | os.PathLike[Any] | IO[bytes]
_Device = _types.device | str | int
_MapLocation = _Device | Mapping[str, _Device] | Callable[[Any, str], Any]


class _Storage(_types.UntypedStorage):
    """What a function that is given as `map_location` gets, and may move."""

    @property
    def device(self) -> _types.device:
        return self._elements.device

    def to(self, device: _Device, non_blocking: bool = False) -> _Storage:
        return _Storage(self._elements.to(_types.device(device)))

    def cpu(self) -> _Storage:
        return self.to("cpu")

    def cuda(self, device: _Device | None = None, non_blocking: bool = False) -> _Storage:
        return self.to("cuda" if device is None else device)


def _placer(map_location: _MapLocation) -> Callable[[Tensor, str], Any]:
    def place(elements: Tensor, location: str) -> Any:
        if callable(map_location):
            storage = map_location(_Storage(elements), location)
            return elements if storage is None else getattr(storage, "_elements", None)
        if isinstance(map_location, Mapping):
            return elements.to(map_location.get(location, "cpu"))
        return elements.to(map_location)

    return place


@contextlib.contextmanager
def _path_of(file: _File, writes: bool) -> Iterator[bytes]:
    if isinstance(file, str | bytes | os.PathLike):
        yield os.fsencode(file)
        return
    if not hasattr(file, "write" if writes else "read"):
        raise TypeError(f"expected a path or a binary file, not {type(file).__name__}")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "stream")
        if not writes:
            with open(path, "wb") as copy:
                shutil.copyfileobj(file, copy)
        yield os.fsencode(path)
        if writes:
            with open(path, "rb") as written:
                shutil.copyfileobj(written, file)
            if hasattr(file, "flush"):
                file.flush()


def _position_in(stream: Any) -> int | None:
    """None unless it is a stream that can seek."""
    try:
        return int(stream.tell()) if stream.seekable() else None
    except (AttributeError, OSError):
        return None


def save(
    obj: Any,
    f: _File,
    *,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
    format: str | None = None,
) -> None:
    """Writes .npy, .npz, .h5 or .hdf5 by the path's ending, and otherwise safetensors.

    `format` overrides that: "safetensors", "npy", "npz", "hdf5", or "pytorch" for `torch.load`.
    """
    tensors, structure = _structure.take_apart(obj)
    with _path_of(f, writes=True) as path:
        _core._save(path, tensors, metadata or {}, structure, format, compress)


def load(
    f: _File,
    map_location: _MapLocation | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Reads any format that `save` writes. It runs no code from the file, whatever `weights_only`.

    With `mmap`, the tensors of a safetensors file stay in the file, which must not be rewritten in
    place while they live. A stream is read from where it stands.
    """
    stream: Any = f
    start = _position_in(stream)
    place = None if map_location is None else _placer(map_location)
    with _path_of(f, writes=False) as path:
        tensors, structure, end = _core._load(path, bool(mmap), start is not None, place)
    if start is not None and end is not None and stream.tell() != start + end:
        stream.seek(start + end)
    return _structure.put_together(tensors, structure, str(f))


def load_metadata(f: _File) -> dict[str, str]:
    """That of a safetensors or GGUF file. Other formats have none."""
    with _path_of(f, writes=False) as path:
        return _core._load_metadata(path)
