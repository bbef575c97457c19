#include "frontend/ops/arguments.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/check.h"

namespace weft {

int64_t wrap_dim(const char* op, int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  WEFT_CHECK(dim >= -count && dim < count, "{}: dim {} is out of range; it must be from {} to {}",
             op, dim, -count, count - 1);
  return dim < 0 ? dim + count : dim;
}

Axes wrap_dims(const char* op, IntArrayRef dims, int64_t rank) {
  const Axes all = axis_bit(rank) - 1;
  Axes axes = 0;
  for (const int64_t dim : dims) {
    const Axes bit = axis_bit(wrap_dim(op, dim, rank));
    WEFT_CHECK((axes & bit) == 0, "{}: dim {} appears twice in {}", op, dim, dims);
    axes |= bit;
  }
  return dims.empty() ? all : axes & all;
}

void check_sizes(const char* op, IntArrayRef sizes) {
  WEFT_CHECK(std::ssize(sizes) <= kMaxTensorRank,
             "{}: a tensor cannot have {} dims; the limit is {}", op, sizes.size(), kMaxTensorRank);
  int64_t count = 1;
  for (const int64_t size : sizes) {
    WEFT_CHECK(size >= 0, "{}: shape {} has a negative size", op, sizes);
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    WEFT_CHECK(!overflows && count <= kMaxElements,
               "{}: shape {} is too large; the limit is 2^56 elements", op, sizes);
  }
}

Literal to_literal(const Scalar& value, ScalarType dtype) {
  if (value.isFloatingPoint()) return make_literal(value.toDouble(), dtype);
  return convert(Literal::of(value.toLong()), kInt64, dtype);
}

Literal checked_literal(const char* op, const Scalar& value, ScalarType dtype) {
  const double x = value.toDouble();
  bool fits = true;
  if (dtype == kFloat32) {
    fits = !std::isfinite(x) || std::abs(x) <= std::numeric_limits<float>::max();
  } else if (dtype == kUInt8) {
    // PyTorch lets a negative integer wrap.
    fits = x <= UINT8_MAX && x >= (value.isFloatingPoint() ? 0 : -UINT8_MAX);
  } else if (dtype == kInt64 && value.isFloatingPoint()) {
    fits = x >= -0x1p63 && x < 0x1p63;
  }
  WEFT_CHECK(fits, "{}: {} does not fit in {}", op, x, dtype);
  return to_literal(value, dtype);
}

}  // namespace weft
