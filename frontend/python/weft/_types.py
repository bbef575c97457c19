"""The plain types that the compiled module hands out. It looks them up here by name."""

from __future__ import annotations

import builtins
import collections
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import weft

if TYPE_CHECKING:
    from weft._core import Tensor

# fmt: off
__all__ = [
    "Size", "TypedStorage", "UntypedStorage", "device", "dtype", "layout", "memory_format", "bool",
    "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
    "complex64", "complex128", "qint8", "quint8", "qint32", "contiguous_format", "preserve_format",
    "channels_last", "channels_last_3d", "strided", "sparse_coo", "sparse_csr", "sparse_csc",
    "uint16", "uint32", "uint64", "complex32",
]
# fmt: on


@dataclass(frozen=True, eq=False, repr=False)
class _Constant:
    _name: str

    def __repr__(self) -> str:
        return f"weft.{self._name}"

    def __reduce__(self) -> str:
        return self._name


@dataclass(frozen=True, eq=False, repr=False)
class dtype(_Constant):
    itemsize: int

    @property
    def is_floating_point(self) -> builtins.bool:
        return "float" in self._name

    @property
    def is_complex(self) -> builtins.bool:
        return "complex" in self._name

    @property
    def is_signed(self) -> builtins.bool:
        return "uint" not in self._name and self._name != "bool"


class memory_format(_Constant):
    pass


class layout(_Constant):
    pass


class Size(tuple[int, ...]):
    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return Size(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> Size:
        return Size(super().__add__(other))

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size((*other, *self))

    def __repr__(self) -> str:
        return f"weft.Size({list(self)})"


@dataclass(frozen=True, init=False, repr=False)
class device:
    type: str
    index: int | None

    def __init__(self, type: device | str | int, index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        kind, number = weft._core._parse_device(name if index is None else f"{name}:{index}")
        object.__setattr__(self, "type", kind)
        object.__setattr__(self, "index", number if number >= 0 else None)

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type='{self.type}'{index})"


class Ranked(NamedTuple):
    """What `max`, `min`, `sort` and `topk` return."""

    values: Tensor
    indices: Tensor


@functools.cache
def result_class(name: str, fields: str) -> Any:
    """For an op whose results have names."""
    return collections.namedtuple(name, fields)


class UntypedStorage:
    """The memory that a tensor and its views share."""

    def __init__(self, elements: Tensor) -> None:
        self._elements = elements

    def data_ptr(self) -> int:
        return self._elements.data_ptr()

    def nbytes(self) -> int:
        return self._elements.nbytes

    def size(self) -> int:
        return self.nbytes()

    def __len__(self) -> int:
        return self.size()


class TypedStorage(UntypedStorage):
    """Likewise, as a flat sequence of the tensor's dtype."""

    @property
    def dtype(self) -> dtype:
        return self._elements.dtype

    def size(self) -> int:
        return self._elements.numel()

    def tolist(self) -> Any:
        return self._elements.tolist()

    def __iter__(self) -> Iterator[Any]:
        yield from self.tolist()

    def __getitem__(self, position: int) -> Any:
        return self._elements[position].item()

    def __setitem__(self, position: int, value: complex) -> None:
        self._elements[position] = value

    def __repr__(self) -> str:
        device = self._elements.device
        footer = f"[weft.TypedStorage(dtype={self.dtype}, device={device}) of size {len(self)}]"
        return "".join(f" {element}\n" for element in self) + footer


class Node:
    """A tensor's `grad_fn`. Its class is named after the op."""

    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


@functools.cache
def node(name: str) -> Node:
    made: Node = type(name, (Node,), {})()
    return made


class RemovableHandle:
    """What `register_hook` returns."""

    def __init__(self, hook: Callable[[Tensor], Tensor | None]) -> None:
        self._hook: Callable[[Tensor], Tensor | None] | None = hook

    def _call(self, gradient: Tensor) -> Tensor | None:
        return self._hook(gradient) if self._hook is not None else None

    def remove(self) -> None:
        self._hook = None

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


bool = dtype("bool", 1)
uint8 = dtype("uint8", 1)
int8 = dtype("int8", 1)
int16 = dtype("int16", 2)
int32 = dtype("int32", 4)
int64 = dtype("int64", 8)
uint16 = dtype("uint16", 2)
uint32 = dtype("uint32", 4)
uint64 = dtype("uint64", 8)
float16 = dtype("float16", 2)
bfloat16 = dtype("bfloat16", 2)
float32 = dtype("float32", 4)
float64 = dtype("float64", 8)
complex32 = dtype("complex32", 4)
complex64 = dtype("complex64", 8)
complex128 = dtype("complex128", 16)
qint8 = dtype("qint8", 1)
quint8 = dtype("quint8", 1)
qint32 = dtype("qint32", 4)

contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
strided = layout("strided")
sparse_coo = layout("sparse_coo")
sparse_csr = layout("sparse_csr")
sparse_csc = layout("sparse_csc")
