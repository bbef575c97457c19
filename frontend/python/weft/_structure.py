"""Takes a checkpoint apart into tensors and the structure that docs/files.md gives, and back."""

import argparse
import json
import math
import pathlib
import re
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

from weft import _core, _typed_tensors, _types
from weft._core import Tensor
from weft.nn import Parameter

_MAX_NESTING = 100
_NEWEST_VERSION = 2
_TAGS_OF_VERSION_1 = {"tensor", "float", "dict", "list", "tuple"}

# By PyTorch's names for them.
_CONSTANTS = {
    f"torch.{name}": value
    for module in (_types, _typed_tensors)
    for name in module.__all__
    if not isinstance(value := getattr(module, name), type)
}
_NAMES = {id(value): name for name, value in _CONSTANTS.items()}

# A class comes before its bases.
_MAPPINGS: dict[str, Any] = {"counter": Counter, "ordered_dict": OrderedDict, "dict": dict}
_COLLECTIONS: dict[str, Any] = {
    "size": _types.Size,
    "tuple": tuple,
    "list": list,
    "set": set,
    "frozenset": frozenset,
}

# Those of numbers, text and times. The others hold pointers or fields.
_NUMPY_DTYPE = re.compile(r"[<>|=]?[biufcSUMm]\d+(\[\w+\])?")

_Path = tuple[str, ...]


def _is_numpy(value: Any, *class_names: str) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and any(isinstance(value, getattr(numpy, n)) for n in class_names)


def _is_utf8(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in text)


class _Writer:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.version = 1
        self._described: dict[int, Any] = {}  # By id. An object's attributes are written once.

    def describe(self, value: Any, path: _Path) -> Any:
        if len(path) > _MAX_NESTING:
            raise ValueError(f"save: containers may be nested at most {_MAX_NESTING} deep")
        if isinstance(value, Tensor):
            return self._tensor(value, path)
        if isinstance(value, str):
            if _is_utf8(value):
                return value
            return self._node("text", value.encode(errors="surrogatepass").hex())
        if isinstance(value, bytes):
            return self._node("bytes", value.hex())
        if _is_numpy(value, "ndarray", "generic", "dtype"):
            return self._numpy(value, path)
        if value is None or (isinstance(value, int) and -(2**63) <= value < 2**64):
            return value
        if isinstance(value, int):
            width = value.bit_length() // 8 + 1
            return self._node("int", value.to_bytes(width, "little", signed=True).hex())
        if isinstance(value, float):
            return self._node("float", repr(float(value)))
        if id(value) in _NAMES:
            return self._node("name", _NAMES[id(value)])
        return self._compound(value, path)

    def _compound(self, value: Any, path: _Path) -> Any:
        if isinstance(value, argparse.Namespace):
            parts = [self._node("namespace", []), self._mapping("dict", vars(value), path)]
            return self._node("attributes", parts)
        if isinstance(value, Mapping):
            tag = next((tag for tag, kind in _MAPPINGS.items() if isinstance(value, kind)), "dict")
            node = self._mapping(tag, value, path)
            return self._with_attributes(node, value, path) if type(value) is OrderedDict else node
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return self._sequence(tag, value, path)
        if isinstance(value, complex):
            return self._sequence("complex", [value.real, value.imag], path)
        if isinstance(value, bytearray):
            return self._sequence("bytearray", [bytes(value)], path)
        if isinstance(value, _types.device):
            return self._sequence("device", [str(value)], path)
        if isinstance(value, pathlib.PosixPath):
            return self._sequence("path", [str(value)], path)
        raise TypeError(
            f"save: {'.'.join(path) or 'the object'} is a {type(value).__name__}. Only tensors, "
            "arrays, numbers, text, None and containers of those can be saved; for a module or an "
            "optimiser, save its state_dict()."
        )

    def _node(self, tag: str, content: Any) -> Any:
        if tag not in _TAGS_OF_VERSION_1:
            self.version = 2
        return {tag: content}

    def _add(self, tensor: Tensor, path: _Path) -> str:
        name = ".".join(path) if path else "tensor"
        while name in self.tensors:
            name += f"#{len(self.tensors)}"
        self.tensors[name] = tensor
        return name

    def _tensor(self, tensor: Tensor, path: _Path) -> Any:
        tag = "parameter" if isinstance(tensor, Parameter) else "tensor"
        return self._with_attributes(self._node(tag, self._add(tensor, path)), tensor, path)

    def _sequence(self, tag: str, items: Any, path: _Path) -> Any:
        return self._node(tag, [self.describe(x, (*path, str(k))) for k, x in enumerate(items)])

    def _mapping(self, tag: str, mapping: Mapping[Any, Any], path: _Path) -> Any:
        parts = [(part, str(key)) for key, item in mapping.items() for part in (key, item)]
        return self._node(tag, [self.describe(part, (*path, step)) for part, step in parts])

    def _with_attributes(self, node: Any, value: Any, path: _Path) -> Any:
        """Libraries hang hooks and the like on tensors. Those are no reason to lose a model."""
        if id(value) in self._described:
            return node
        self._described[id(value)] = value
        items = []
        for name, attribute in vars(value).items():
            count = len(self.tensors)
            try:
                items += self._mapping("dict", {name: attribute}, path)["dict"]
            except (TypeError, ValueError):
                while len(self.tensors) > count:
                    self._described.pop(id(self.tensors.popitem()[1]), None)
        return self._node("attributes", [node, {"dict": items}]) if items else node

    def _numpy(self, value: Any, path: _Path) -> Any:
        numpy = sys.modules["numpy"]
        dtype = value if isinstance(value, numpy.dtype) else value.dtype
        if not _NUMPY_DTYPE.fullmatch(dtype.str) or hasattr(value, "mask"):
            raise TypeError(
                f"save: {'.'.join(path) or 'the object'} is a NumPy {type(value).__name__} of "
                f"{dtype}. Arrays of numbers, text or times can be saved, if they have no mask."
            )
        if value is dtype:
            return self._sequence("numpy_dtype", [dtype.str], path)
        if isinstance(value, numpy.generic):
            return self._sequence("numpy_scalar", [dtype, value.tobytes()], path)
        is_fortran = value.flags.f_contiguous and not value.flags.c_contiguous
        elements = numpy.frombuffer(value.tobytes("F" if is_fortran else "C"), "u1")
        name = self._add(_core.from_numpy(elements), path)
        array = {"dtype": dtype.str, "shape": value.shape, "fortran_order": is_fortran}
        return self._node("ndarray", array | {"bytes": name})


def take_apart(value: Any) -> tuple[dict[str, Tensor], str]:
    """Its tensors by name, and its structure. A plain dict of tensors by name needs none."""
    writer = _Writer()
    root = writer.describe(value, ())
    is_flat = isinstance(value, Mapping) and all(
        isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items()
    )
    # JSON cannot name a tensor whose name is not UTF-8, but HDF5 can.
    if is_flat and (writer.version == 1 or not all(map(_is_utf8, value))):
        return writer.tensors, ""
    document = {"version": writer.version, "root": root}
    return writer.tensors, json.dumps(document, separators=(",", ":"))


def _numpy_dtype(text: str) -> Any:
    import numpy

    if not _NUMPY_DTYPE.fullmatch(text):
        raise ValueError(f"NumPy's dtype {text[:50]!r} is not of numbers, text or times")
    return numpy.dtype(text)


def _numpy_scalar(dtype: Any, content: bytes) -> Any:
    import numpy

    dtype = _numpy_dtype(dtype.str)
    return numpy.frombuffer(content, dtype, 1)[0] if dtype.itemsize else dtype.type()


def _device(kind: str, index: int | None = None) -> _types.device | str:
    """One that weft lacks, such as `mps`, is its name."""
    name = kind if index is None else f"{kind}:{index}"
    return _types.device(name) if re.fullmatch(r"(cpu|cuda)(:\d+)?", name) else name


# Each makes a value from a node's text.
_LEAVES: dict[str, Callable[[str], Any]] = {
    "float": float,
    "int": lambda digits: int.from_bytes(bytes.fromhex(digits), "little", signed=True),
    "bytes": bytes.fromhex,
    "text": lambda digits: bytes.fromhex(digits).decode(errors="surrogatepass"),
    "name": lambda name: _CONSTANTS.get(name, name),
}
# Each makes a value from a node's items, as its arguments.
_CALLS: dict[str, Callable[..., Any]] = {
    "bytearray": lambda content=b"": bytearray(memoryview(content)),
    "complex": complex,
    "device": _device,
    "namespace": argparse.Namespace,
    "numpy_dtype": _numpy_dtype,
    "numpy_scalar": _numpy_scalar,
    "path": pathlib.PosixPath,
}


class _Reader:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.left = dict(tensors)
        self._parameters: dict[int, tuple[Tensor, Parameter]] = {}

    def rebuild(self, node: Any, depth: int) -> Any:
        if not isinstance(node, dict):
            return node
        if depth > _MAX_NESTING:
            raise ValueError(f"it is nested more than {_MAX_NESTING} deep")
        ((tag, content),) = node.items()
        if tag == "tensor":
            return self.left.pop(content)
        if tag == "parameter":
            return self._parameter(self.left.pop(content))
        if tag == "ndarray":
            return self._array(content)
        if tag == "attributes":
            value, attributes = (self.rebuild(part, depth) for part in content)
            if not isinstance(value, Tensor | OrderedDict | Counter | argparse.Namespace):
                raise ValueError(f"a {type(value).__name__} has attributes")
            vars(value).update(attributes)
            return value
        if tag in _LEAVES:
            return _LEAVES[tag](content)
        items = [self.rebuild(item, depth + 1) for item in content]
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(zip(items[::2], items[1::2], strict=True)))
        return _COLLECTIONS[tag](items) if tag in _COLLECTIONS else _CALLS[tag](*items)

    def _parameter(self, data: Tensor) -> Parameter:
        """A tensor under two names is one parameter. Keeping `data` keeps its id its own."""
        if id(data) not in self._parameters:
            self._parameters[id(data)] = data, Parameter(data.detach(), data.requires_grad)
        return self._parameters[id(data)][1]

    def _array(self, array: dict[str, Any]) -> Any:
        import numpy

        dtype, shape = _numpy_dtype(array["dtype"]), [int(size) for size in array["shape"]]
        content = bytearray(self.left.pop(array["bytes"]).cpu().numpy().data)
        if math.prod(shape) * dtype.itemsize != len(content):
            raise ValueError(f"an array of {dtype} and shape {shape} has {len(content)} bytes")
        return numpy.ndarray(shape, dtype, content, order="F" if array["fortran_order"] else "C")


def put_together(tensors: dict[str, Tensor], structure: str, source: str) -> Any:
    """The reverse of `take_apart`. `source` is for messages."""
    if not structure:
        return tensors
    reader = _Reader(tensors)
    try:
        document = json.loads(structure)
        if document["version"] not in range(1, _NEWEST_VERSION + 1):
            raise ValueError(f"its version is {document['version']}, which needs a newer weft")
        result = reader.rebuild(document["root"], 0)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError) as e:
        raise RuntimeError(f"load: {source}: cannot read its structure: {e!r}") from None
    if reader.left:
        name = next(iter(reader.left))
        raise RuntimeError(f"load: {source}: its structure leaves out the tensor {name!r}")
    return result
