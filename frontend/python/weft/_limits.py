"""The range and precision of each dtype."""

from weft import _core, _types

__all__ = ["finfo", "iinfo"]

# Bits of the mantissa, and of the exponent.
_FORMATS = {
    _types.float16: (10, 5),
    _types.bfloat16: (7, 8),
    _types.float32: (23, 8),
    _types.float64: (52, 11),
}
_PARTS = {_types.complex64: _types.float32, _types.complex128: _types.float64}


class finfo:
    def __init__(self, dtype: _types.dtype | None = None) -> None:
        dtype = dtype or _core.get_default_dtype()
        dtype = _PARTS.get(dtype, dtype)
        if dtype not in _FORMATS:
            raise TypeError(f"finfo: {dtype} is not a floating-point type. Use iinfo().")
        mantissa, exponent = _FORMATS[dtype]
        bias = 2 ** (exponent - 1) - 1
        self.bits = 8 * dtype.itemsize
        self.eps = 2.0**-mantissa
        self.max = (2 - self.eps) * 2.0**bias
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (1 - bias)


class iinfo:
    def __init__(self, dtype: _types.dtype) -> None:
        if dtype.is_floating_point or dtype.is_complex or dtype is _types.bool:
            raise TypeError(f"iinfo: {dtype} is not an integer type. Use finfo().")
        self.bits = 8 * dtype.itemsize
        self.min = -(1 << self.bits - 1) if dtype.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
