#pragma once
#include <functional>

#include "runtime/allocator.h"
#include "runtime/ref.h"

namespace weft {

/// A block of memory: weft's own, or the host's.
class Buffer final : public RefCounted<Buffer> {
 public:
  explicit Buffer(int64_t bytes) : data_(allocate(bytes)), bytes_(bytes) {}
  /// `release` is called when the buffer dies.
  Buffer(void* data, std::function<void(void*)> release)
      : data_(data), release_(release ? std::move(release) : [](void*) {}) {}
  ~Buffer() {
    if (release_) {
      release_(data_);
    } else {
      deallocate(data_, bytes_);
    }
  }

  void* data() const { return data_; }

 private:
  void* data_;
  int64_t bytes_ = 0;
  std::function<void(void*)> release_;
};

using BufferRef = Ref<Buffer>;

}  // namespace weft
