#pragma once
#include <atomic>
#include <functional>
#include <memory>

#include "ir/dtype.h"
#include "support/ref.h"
#include "weft/device.h"

namespace weft {

/// No element of some integers is outside `low` to `high`. Those at either end may be labels that
/// are to be ignored, so it also says where the others start and end.
struct IntegerBounds {
  ScalarType dtype;
  int64_t low, above_low, below_high, high;
};

/// A block of memory: weft's own, or the host program's.
class Buffer final : public RefCounted<Buffer> {
 public:
  /// Throws `OutOfMemory` if there is none, even with empty caches.
  explicit Buffer(int64_t bytes, Device device = kCPU);
  /// `release` is called when the buffer dies.
  Buffer(void* data, std::function<void(void*)> release, Device device = kCPU)
      : data_(data), device_(device), release_(release ? std::move(release) : [](void*) {}) {}
  ~Buffer();

  void* data() const { return data_; }
  /// 0 for the host's.
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_own() const { return !release_; }
  /// Of the host's memory: that it is about to be overwritten, so a plan may compute in it.
  bool is_offered() const { return is_offered_; }
  void offer() { is_offered_ = true; }
  /// Call before the elements change. It drops what was derived from them (derived.h).
  void forget_contents() noexcept;

  /// By how many evaluations, up to a few, since the elements last changed.
  std::atomic<uint8_t> uses_as_weight{0};
  std::atomic<bool> has_derived{false};
  /// On a GPU, what the host knows of the elements; see runtime/trace/known_values.h.
  std::unique_ptr<const IntegerBounds> bounds;

 private:
  void* data_;
  int64_t bytes_ = 0;
  Device device_;
  bool is_offered_ = false;
  std::function<void(void*)> release_;
};

using BufferRef = Ref<Buffer>;

/// A copy on any device of `bytes` from `offset` in `source`. Unless it `waits`, a copy from pinned
/// memory may still be under way.
BufferRef copy_of_bytes(const Buffer& source, int64_t offset, int64_t bytes, Device device,
                        bool waits = true);

}  // namespace weft
