#include "runtime/device/buffer.h"

#include "runtime/device/backend.h"
#include "runtime/device/counters.h"
#include "runtime/device/derived.h"
#include "runtime/device/out_of_memory.h"

namespace weft {

Buffer::Buffer(int64_t bytes, Device device)
    : data_(backend_of(device).allocate(device, bytes)), bytes_(bytes), device_(device) {
  Counters& all = counters();
  WEFT_CHECK_AS(OutOfMemory, data_ != nullptr,
                "out of memory: cannot allocate {} bytes on {}, with {} in use", bytes,
                device.str(), all.bytes_in_use.load());
  const int64_t in_use = all.bytes_in_use += bytes;
  for (int64_t peak = all.peak_bytes; peak < in_use;) {
    if (all.peak_bytes.compare_exchange_weak(peak, in_use)) break;
  }
}

void Buffer::forget_contents() noexcept {
  uses_as_weight.store(0, std::memory_order_relaxed);
  if (bounds) bounds.reset();
  if (has_derived) forget_derived(*this);
}

Buffer::~Buffer() {
  forget_contents();
  if (release_) {
    release_(data_);
    return;
  }
  counters().bytes_in_use -= bytes_;
  backend_of(device_).deallocate(device_, data_, bytes_);
}

BufferRef copy_of_bytes(const Buffer& source, int64_t offset, int64_t bytes, Device device,
                        bool waits) {
  BufferRef copy = BufferRef::make(bytes, device);
  copy_bytes(copy->data(), device, static_cast<const char*>(source.data()) + offset,
             source.device(), bytes, waits);
  return copy;
}

}  // namespace weft
