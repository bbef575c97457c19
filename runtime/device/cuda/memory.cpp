#include "runtime/device/cuda/memory.h"

#include <algorithm>
#include <map>
#include <vector>

#include "runtime/device/cuda/driver.h"
#include "support/check.h"
#include "support/lock.h"

namespace weft::cuda {
namespace {

// Leaves most of a large GPU to the host's other libraries. It has not been tuned on one.
constexpr int64_t kMaxCachedBytes = int64_t{16} << 30;

class FreeBlocks {
 public:
  static FreeBlocks& instance() {
    static FreeBlocks& blocks = *new FreeBlocks;
    return blocks;
  }

  void* take(int index, int64_t bytes) {
    const Lock lock(mutex_);
    std::vector<void*>& list = lists_[{index, bytes}];
    if (list.empty()) return nullptr;
    void* block = list.back();
    list.pop_back();
    bytes_ -= bytes;
    return block;
  }

  void put(int index, void* block, int64_t bytes) {
    const Lock lock(mutex_);
    if (bytes_ + bytes > kMaxCachedBytes) free_all();
    lists_[{index, bytes}].push_back(block);
    bytes_ += bytes;
  }

  void clear() {
    const Lock lock(mutex_);
    free_all();
  }

 private:
  void free_all() {
    for (const auto& [key, list] : lists_) {
      for (void* block : list) release_when_idle(key.first, driver().free, block);
    }
    lists_.clear();
    bytes_ = 0;
  }

  std::mutex mutex_;
  std::map<std::pair<int, int64_t>, std::vector<void*>> lists_;  // By device and size.
  int64_t bytes_ = 0;
};

void* allocate_fresh(int index, int64_t bytes) {
  const Context context(index);
  void* block = nullptr;
  const int status = driver().allocate(&block, bytes);
  if (status == kOutOfMemory) return nullptr;
  check(status, "allocate memory");
  return block;
}

void wait_for_stream(int index) {
  const Context context(index);
  check(driver().wait_for_stream(kDefaultStream), "finish its work");
}

}  // namespace

void* allocate(int index, int64_t bytes) {
  void* block = FreeBlocks::instance().take(index, bytes);
  if (block == nullptr) block = allocate_fresh(index, bytes);
  if (block != nullptr) return block;
  empty_cache();
  return allocate_fresh(index, bytes);
}

void deallocate(int index, void* block, int64_t bytes) noexcept {
  try {
    FreeBlocks::instance().put(index, block, bytes);
  } catch (const std::exception&) {
    release_when_idle(index, driver().free, block);
  }
}

void empty_cache() { FreeBlocks::instance().clear(); }

void* allocate_pinned(int64_t bytes) {
  const Context context(current_device());
  void* block = nullptr;
  check(driver().allocate_pinned(&block, std::max<int64_t>(bytes, 1), kPinnedForAllDevices),
        "pin host memory");
  return block;
}

void deallocate_pinned(void* block) noexcept { release_when_all_idle(driver().free_pinned, block); }

void copy(void* target, Device to, const void* source, Device from, int64_t bytes, bool waits) {
  const bool is_between_gpus = to.is_cuda() && from.is_cuda() && to != from;
  if (is_between_gpus) wait_for_stream(from.index());
  const int index = (to.is_cuda() ? to : from).index();
  const Context context(index);
  check(driver().copy(target, source, bytes, kDefaultStream), "copy memory");
  if (is_between_gpus || (waits && to != from)) wait_for_stream(index);
}

}  // namespace weft::cuda
