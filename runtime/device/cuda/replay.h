#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <mutex>

#include "runtime/device/cuda/driver.h"
#include "support/lru_cache.h"

namespace weft::cuda {

/// Spares a hot plan the cost of launching its kernels one by one. Once it has run a few times with
/// the very same arguments, its launches are captured as a CUDA graph, which later runs replay.
class Replays {
 public:
  /// `enqueue` puts the launches on the stream that it is given. `arguments` has all that they
  /// depend on. The device's context must be current.
  void run(int index, const std::string& arguments, absl::FunctionRef<void(Handle)> enqueue);

 private:
  // The allocator hands a loop the same few sets of addresses in turn.
  static constexpr size_t kMaxRemembered = 8;

  struct Entry {
    int runs = 0;
    std::shared_ptr<void> instance;
  };
  std::mutex mutex_;
  LruCache<std::string, Entry> entries_{kMaxRemembered};
};

}  // namespace weft::cuda
