#pragma once
#include <atomic>
#include <cstdint>
#include <optional>

namespace weft {

/// Deals out numbered tasks from both ends. The calling thread takes from the front and the others
/// from the back, so each tends to get the same part of a tensor in one step as in the step before,
/// and finds it in its own cache. It holds fewer than 2^32.
class TaskQueue {
 public:
  explicit TaskQueue(int64_t count = 0) : ends_(count) {}
  void refill(int64_t count) { ends_ = count; }

  /// `thread` is 0 for the caller.
  std::optional<int64_t> take(int thread) {
    for (uint64_t ends = ends_; ends / kFront < ends % kFront;) {
      if (ends_.compare_exchange_weak(ends, thread == 0 ? ends + kFront : ends - 1))
        return thread == 0 ? ends / kFront : ends % kFront - 1;
    }
    return std::nullopt;
  }

 private:
  static constexpr uint64_t kFront = uint64_t{1} << 32;
  std::atomic<uint64_t> ends_;
};

}  // namespace weft
