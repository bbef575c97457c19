#include "frontend/ops/arguments.h"

#include <algorithm>

#include "runtime/device/cuda/driver.h"
#include "support/check.h"

namespace weft {

int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  WEFT_CHECK_AS(IndexError, dim >= -count && dim < count,
                "dim {} is out of range; it must be from {} to {}", dim, -count, count - 1);
  return dim < 0 ? dim + count : dim;
}

int64_t wrap_existing_dim(int64_t dim, int64_t rank) {
  WEFT_CHECK_AS(IndexError, rank > 0, "a 0-d tensor has no dim {}. Use item() for its value.", dim);
  return wrap_dim(dim, rank);
}

Axes all_dims(int64_t rank) { return rank == 0 ? 0 : (axis_bit(rank - 1) << 1) - 1; }

Axes wrap_dims(IntArrayRef dims, int64_t rank) {
  Axes axes = 0;
  for (const int64_t dim : dims) {
    const Axes bit = axis_bit(wrap_dim(dim, rank));
    WEFT_CHECK((axes & bit) == 0, "dim {} appears twice in {}", dim, dims);
    axes |= bit;
  }
  return axes & all_dims(rank);
}

void check_sizes(IntArrayRef sizes) {
  WEFT_CHECK(std::ssize(sizes) <= kMaxTensorRank, "a tensor cannot have {} dims; the limit is {}",
             sizes.size(), kMaxTensorRank);
  int64_t count = 1;
  for (const int64_t size : sizes) {
    WEFT_CHECK(size >= 0, "shape {} has a negative size", sizes);
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    WEFT_CHECK(!overflows && count <= kMaxElements,
               "shape {} is too large; the limit is 2^56 elements", sizes);
  }
}

Layout checked_layout(IntArrayRef sizes, IntArrayRef strides, int64_t offset) {
  check_sizes(sizes);
  WEFT_CHECK(sizes.size() == strides.size(), "strides {} do not match shape {}", strides, sizes);
  WEFT_CHECK(offset >= 0 && offset <= kMaxElements, "the offset {} is negative or too large",
             offset);
  int64_t reach = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const int64_t last = std::max<int64_t>(sizes[dim] - 1, 0);
    WEFT_CHECK(
        strides[dim] >= 0 && strides[dim] <= (kMaxElements - reach) / std::max<int64_t>(last, 1),
        "strides {} are negative or too large", strides);
    reach += last * strides[dim];
  }
  return {to_dims(sizes), to_dims(strides), offset};
}

void check_some_tensor(const Operand& a, const Operand& b) {
  WEFT_CHECK_AS(TypeError, a.tensor() != nullptr || b.tensor() != nullptr,
                "both operands are numbers, but one must be a tensor");
}

void check_same_dtype(const Tensor& a, const Tensor& b) {
  WEFT_CHECK(a.scalar_type() == b.scalar_type(),
             "the operands are {} and {}. Convert one with to().", a.scalar_type(),
             b.scalar_type());
}

void require_floats(const Tensor& tensor) {
  WEFT_CHECK(tensor.is_floating_point(), "not defined for {}. Convert the tensor to floats.",
             tensor.scalar_type());
}

Device usable_device(Device device) {
  if (device.is_cpu()) return kCPU;
  const int index = device.has_index() ? device.index() : cuda::current_device();
  cuda::check_index(index);
  return {kCUDA, index};
}

}  // namespace weft
