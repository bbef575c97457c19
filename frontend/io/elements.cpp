#include "frontend/io/elements.h"

#include <algorithm>

#include "frontend/ops/arguments.h"

namespace weft::io {

int64_t byte_count(ScalarType dtype, IntArrayRef sizes) {
  check_sizes(sizes);
  return product(sizes) * byte_width(dtype);
}

Tensor tensor_in(BufferRef memory, ScalarType dtype, IntArrayRef sizes) {
  Dims stored = to_dims(sizes);
  if (isComplexType(dtype)) stored.push_back(2);
  return make_tensor({evaluated_node(stored_type(dtype), stored, std::move(memory)),
                      {},
                      isComplexType(dtype),
                      isBarebonesUnsignedType(dtype)});
}

Tensor filled_tensor(ScalarType dtype, IntArrayRef sizes, bool is_big_endian,
                     absl::FunctionRef<void(void*, int64_t)> fill) {
  const int64_t count = byte_count(dtype, sizes);
  BufferRef memory = BufferRef::make(count);
  auto* bytes = static_cast<uint8_t*>(memory->data());
  fill(bytes, count);
  const int64_t width = byte_width(real_type(dtype));
  for (int64_t k = 0; is_big_endian && k < count; k += width)
    std::reverse(bytes + k, bytes + k + width);
  for (int64_t k = 0; dtype == kBool && k < count; ++k) bytes[k] = bytes[k] != 0 ? 1 : 0;
  return tensor_in(std::move(memory), dtype, sizes);
}

}  // namespace weft::io
