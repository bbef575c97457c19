#include "frontend/io/elements.h"

#include <algorithm>

#include "frontend/ops/arguments.h"
#include "runtime/device/thread_pool.h"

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

// Even with a mapping, bools are copied, to check them. So are elements that are not aligned.
Tensor tensor_at(const InputFile& file, const std::shared_ptr<char>& mapping, int64_t offset,
                 ScalarType dtype, IntArrayRef sizes) {
  constexpr int64_t kBytesPerRead = int64_t{1} << 20;
  if (mapping && offset % byte_width(real_type(dtype)) == 0 && dtype != kBool)
    return tensor_in(BufferRef::make(mapping.get() + offset, [mapping](void*) {}), dtype, sizes);
  return filled_tensor(dtype, sizes, false, [&](void* to, int64_t count) {
    parallel_for(static_cast<int>(divide_up(count, kBytesPerRead)), [&](int part) {
      const int64_t first = part * kBytesPerRead;
      file.read(offset + first, static_cast<char*>(to) + first,
                std::min(kBytesPerRead, count - first));
    });
  });
}

}  // namespace weft::io
