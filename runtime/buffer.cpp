#include "runtime/buffer.h"

#include <cstring>

#include "runtime/cuda/memory.h"

namespace weft {

BufferRef copy_of_bytes(const Buffer& source, int64_t offset, int64_t bytes, Device device,
                        bool waits) {
  BufferRef copy = BufferRef::make(bytes, device);
  if (bytes == 0) return copy;
  const char* first = static_cast<const char*>(source.data()) + offset;
  if (device.is_cpu() && source.device().is_cpu()) {
    std::memcpy(copy->data(), first, bytes);
  } else {
    cuda::copy(copy->data(), device, first, source.device(), bytes, waits);
  }
  return copy;
}

}  // namespace weft
