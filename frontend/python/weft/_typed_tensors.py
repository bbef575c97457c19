"""PyTorch's older constructors, one for each dtype: `FloatTensor([1, 2])` or `LongTensor(2, 3)`."""

from typing import Any

from weft import _core, _types

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


class _TypedTensor:
    def __init__(self, dtype: _types.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *data_or_sizes: Any) -> _core.Tensor:
        return _core._construct(data_or_sizes, self.dtype)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, _core.Tensor) and instance.dtype is self.dtype


BoolTensor = _TypedTensor(_types.bool)
ByteTensor = _TypedTensor(_types.uint8)
CharTensor = _TypedTensor(_types.int8)
ShortTensor = _TypedTensor(_types.int16)
IntTensor = _TypedTensor(_types.int32)
LongTensor = _TypedTensor(_types.int64)
HalfTensor = _TypedTensor(_types.float16)
FloatTensor = _TypedTensor(_types.float32)
DoubleTensor = _TypedTensor(_types.float64)
