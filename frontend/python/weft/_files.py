"""`save` and `load`. The formats are in C++; this takes containers apart and puts them together."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

from weft import _core, _types
from weft._core import Tensor

__all__ = ["load", "load_metadata", "save"]

_File = str | bytes | os.PathLike[Any] | IO[bytes]
_MAX_NESTING = 100
_VERSION = 1


def _describe(value: Any, path: tuple[str, ...], tensors: dict[str, Tensor]) -> Any:
    """The structure that docs/files.md gives. It adds each tensor under the name of its path."""
    if len(path) > _MAX_NESTING:
        raise ValueError(f"save: containers may be nested at most {_MAX_NESTING} deep")
    name = ".".join(path) if path else "tensor"
    if isinstance(value, Tensor):
        while name in tensors:
            name += f"#{len(tensors)}"
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, Mapping):
        parts = [(part, str(key)) for key, item in value.items() for part in (key, item)]
        return {"dict": [_describe(part, (*path, step), tensors) for part, step in parts]}
    if isinstance(value, list | tuple):
        items = [_describe(item, (*path, str(k)), tensors) for k, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    if isinstance(value, float):
        return {"float": repr(float(value))}
    if value is None or isinstance(value, int | str):
        return value
    raise TypeError(
        f"save: {name if path else 'the object'} is a {type(value).__name__}. Only tensors, "
        "numbers, text, None, lists, tuples and dicts can be saved; for a module or an "
        "optimiser, save its state_dict()."
    )


def _rebuild(node: Any, tensors: dict[str, Tensor], depth: int = 0) -> Any:
    """It takes each tensor out of `tensors`."""
    if not isinstance(node, dict):
        return node
    if depth > _MAX_NESTING:
        raise ValueError(f"it is nested more than {_MAX_NESTING} deep")
    ((kind, content),) = node.items()
    if kind == "tensor":
        return tensors.pop(content)
    if kind == "float":
        return float(content)
    items = [_rebuild(item, tensors, depth + 1) for item in content]
    if kind == "dict":
        return dict(zip(items[::2], items[1::2], strict=True))
    return {"list": list, "tuple": tuple}[kind](items)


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


def save(
    obj: Any, f: _File, *, metadata: Mapping[str, str] | None = None, compress: bool = False
) -> None:
    """Writes .npy, .npz, .h5 or .hdf5 by the path's ending, and otherwise safetensors."""
    tensors: dict[str, Tensor] = {}
    document = {"version": _VERSION, "root": _describe(obj, (), tensors)}
    is_flat = isinstance(obj, Mapping) and all(
        isinstance(key, str) and isinstance(item, Tensor) for key, item in obj.items()
    )
    structure = "" if is_flat else json.dumps(document, separators=(",", ":"))
    with _path_of(f, writes=True) as path:
        _core._save(path, tensors, metadata or {}, structure, compress)


def load(
    f: _File,
    map_location: _types.device | str | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Reads any format that `save` writes, or PyTorch's. It never runs code from the file.

    `weights_only` and `mmap` are PyTorch's, and change nothing.
    """
    with _path_of(f, writes=False) as path:
        tensors, _, structure = _core._load(path)
    if map_location is not None:
        tensors = {name: tensor.to(map_location) for name, tensor in tensors.items()}
    if not structure:
        return tensors
    left = dict(tensors)
    try:
        document = json.loads(structure)
        if document["version"] != _VERSION:
            raise ValueError(f"its version is {document['version']}, which needs a newer weft")
        result = _rebuild(document["root"], left)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise RuntimeError(f"load: {f!s}: cannot read its structure: {error!r}") from None
    if left:
        raise RuntimeError(f"load: {f!s}: its structure leaves out the tensor {next(iter(left))!r}")
    return result


def load_metadata(f: _File) -> dict[str, str]:
    """That of a safetensors file. Other formats have none."""
    with _path_of(f, writes=False) as path:
        return _core._load(path)[1]
