"""The methods of `Tensor` that are written in Python."""

import multiprocessing.context
import weakref
from collections.abc import Callable
from multiprocessing.sharedctypes import RawArray
from typing import Any

from weft import _copying, _core, _functions, _types, sparse
from weft._core import Tensor
from weft.cuda._streams import as_own

# By their addresses. The tensors over one keep it alive.
_shared_blocks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _rebuild(
    kind: type, data: bytes, dtype: str, shape: tuple[int, ...], device: str, requires_grad: bool
) -> Tensor:
    """Pickles name this function, so it must keep its name and its parameters."""
    tensor = _core._from_bytes(data, getattr(_types, dtype), shape).to(device)
    return _copying.leaf_of_class(kind, tensor, requires_grad)


def _reduce(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    if self.is_quantized:
        raise TypeError("a quantised tensor cannot be pickled. Use weft.save().")
    if self.layout is not _types.strided:
        parts = (self.layout._name, sparse._parts(self), tuple(self.shape), self.requires_grad)
        return sparse._rebuild, parts
    form = (self.dtype._name, tuple(self.shape), str(self.device), self.requires_grad)
    return _rebuild, (type(self), _core._to_bytes(self), *form), vars(self) or None


def _block_of(self: Tensor) -> Any:
    return _shared_blocks.get(self.untyped_storage().data_ptr()) if _shared_blocks else None


def _over_block(block: Any, dtype: _types.dtype) -> Tensor:
    elements = _functions.frombuffer(block, dtype=dtype)
    _shared_blocks[elements.data_ptr()] = block
    return elements


def _share_memory(self: Tensor) -> Tensor:
    """Processes that are started from now on see the same memory. Earlier views of it do not."""
    if self.is_cpu and self.numel() > 0 and _block_of(self) is None:
        elements = _over_block(RawArray("B", self.nbytes), self.dtype)
        self.data = elements.view(self.shape).copy_(self.detach())
    return self


def _attach(
    kind: type, block: Any, dtype: _types.dtype, layout: Any, requires_grad: bool
) -> Tensor:
    return _copying.leaf_of_class(
        kind, _over_block(block, dtype).as_strided(*layout), requires_grad
    )


def _reduce_for_process(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    is_starting = multiprocessing.context.get_spawning_popen() is not None
    if not is_starting or self.layout is not _types.strided or (block := _block_of(self)) is None:
        return _reduce(self, protocol)
    layout = (tuple(self.shape), self.stride(), self.storage_offset())
    return _attach, (type(self), block, self.dtype, layout, self.requires_grad)


def _new(self: Tensor, *data_or_sizes: Any, device: Any = None) -> Tensor:
    return _core._construct(data_or_sizes, self.dtype).to(self.device if device is None else device)


def _apply(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    return _map(self, self, lambda own, _: callable(own))


def _map(self: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    values = map(callable, self.flatten().tolist(), tensor.expand_as(self).flatten().tolist())
    return self.copy_(self.new_tensor(list(values)).view(self.shape))


def _set(self: Tensor, source: Tensor | None = None) -> Tensor:
    self.data = self.new_empty(0) if source is None else source
    return self


def _is_set_to(self: Tensor, tensor: Tensor) -> bool:
    return (self.shape, self.stride(), self.data_ptr()) == (
        tensor.shape,
        tensor.stride(),
        tensor.data_ptr(),
    )


_METHODS: dict[str, Any] = {
    "__reduce_ex__": _reduce_for_process,
    "apply_": _apply,
    "const_data_ptr": Tensor.data_ptr,
    "dim_order": lambda self: tuple(sorted(range(self.dim()), key=lambda dim: -self.stride(dim))),
    "histogram": _functions.histogram,
    "is_set_to": _is_set_to,
    "is_shared": lambda self: _block_of(self) is not None,
    "is_signed": lambda self: self.dtype.is_signed,
    "lu": _functions.lu,
    "map_": _map,
    "narrow_copy": _functions.narrow_copy,
    "new": _new,
    "record_stream": lambda self, stream: as_own(stream)._own.use(self),
    "set_": _set,
    "share_memory_": _share_memory,
    "unique": _functions.unique,
    "unique_consecutive": _functions.unique_consecutive,
}
# The kinds of tensor that weft does not have.
_METHODS |= dict.fromkeys(("is_conj", "is_neg", "is_inference"), lambda self: False)
_METHODS |= dict.fromkeys(
    (f"is_{kind}" for kind in ("ipu", "meta", "mkldnn", "mps", "nested", "xla", "xpu")),
    property(lambda self: False),
)
for _name, _method in _METHODS.items():
    setattr(Tensor, _name, _method)
