#include "runtime/device/cuda/memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "runtime/device/cuda/streams.h"
#include "support/check.h"
#include "support/lock.h"

namespace weft::cuda {
namespace {

// Leaves most of a large GPU to the host's other libraries. It has not been tuned on one.
constexpr int64_t kMaxCachedBytes = int64_t{16} << 30;

std::mutex use_mutex;
constinit std::array<MemoryUse, kMaxDevices> uses;

void count_use(int index, int64_t allocated, int64_t reserved) {
  const Lock lock(use_mutex);
  MemoryUse& use = uses[index];
  use.allocated += allocated;
  use.reserved += reserved;
  use.peak_allocated = std::max(use.peak_allocated, use.allocated);
  use.peak_reserved = std::max(use.peak_reserved, use.reserved);
}

void give_back(int index, void* block, int64_t bytes) noexcept {
  release_when_idle(index, driver().free, block);
  count_use(index, 0, -bytes);
}

class FreeBlocks {
 public:
  static FreeBlocks& instance() {
    static FreeBlocks& blocks = *new FreeBlocks;
    return blocks;
  }

  // The choice does not depend on the order of freeing, so a loop's addresses soon repeat.
  void* take(int index, int64_t bytes) {
    const Lock lock(mutex_);
    std::vector<void*>& list = lists_[{index, bytes}];
    if (list.empty()) return nullptr;
    std::ranges::pop_heap(list);
    void* block = list.back();
    list.pop_back();
    bytes_ -= bytes;
    return block;
  }

  void put(int index, void* block, int64_t bytes) {
    if (bytes_ + bytes > kMaxCachedBytes) clear();
    const Lock lock(mutex_);
    std::vector<void*>& list = lists_[{index, bytes}];
    list.push_back(block);
    std::ranges::push_heap(list);
    bytes_ += bytes;
  }

  // Waiting takes the device's turn, which a thread that is freeing memory may have.
  void clear() {
    Lock lock(mutex_);
    const auto taken = std::exchange(lists_, {});
    bytes_ = 0;
    lock.unlock();
    for (const auto& [key, list] : taken) {
      for (void* block : list) give_back(key.first, block, key.second);
    }
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<int, int64_t>, std::vector<void*>> lists_;  // By device and size.
  std::atomic<int64_t> bytes_ = 0;
};

void* allocate_fresh(int index, int64_t bytes) {
  const Context context(index);
  void* block = nullptr;
  const int status = driver().allocate(&block, bytes);
  if (status == kOutOfMemory) return nullptr;
  check(status, "allocate memory");
  count_use(index, 0, bytes);
  return block;
}

// For each block that the host may be reading.
std::mutex readers_mutex;
auto& readers = *new std::map<const void*, std::set<Handle>>;
constinit std::atomic<bool> host_orders_streams{false};

std::set<Handle> take_readers(const void* block) {
  const Lock lock(readers_mutex);
  auto found = readers.extract(block);
  return found ? std::move(found.mapped()) : std::set<Handle>();
}

}  // namespace

void* allocate(int index, int64_t bytes) {
  void* block = FreeBlocks::instance().take(index, bytes);
  if (block == nullptr) block = allocate_fresh(index, bytes);
  if (block == nullptr) {
    empty_cache();
    block = allocate_fresh(index, bytes);
  }
  if (block != nullptr) count_use(index, bytes, 0);
  return block;
}

void deallocate(int index, void* block, int64_t bytes) noexcept {
  count_use(index, -bytes, 0);
  try {
    for (Handle stream : take_readers(block)) follow_work(index, stream);
    FreeBlocks::instance().put(index, block, bytes);
  } catch (const std::exception&) {
    give_back(index, block, bytes);
  }
}

MemoryUse memory_use(int index) {
  const Lock lock(use_mutex);
  return uses[index];
}

void reset_peaks(int index) {
  const Lock lock(use_mutex);
  uses[index].peak_allocated = uses[index].allocated;
  uses[index].peak_reserved = uses[index].reserved;
}

int64_t free_bytes(int index) {
  const Context context(index);
  size_t free = 0;
  size_t total = 0;
  check(driver().memory_info(&free, &total), "ask how much memory is free");
  return static_cast<int64_t>(free);
}

void use_on_stream(int index, const void* block, void* stream) {
  follow_work(index, stream);
  const Lock lock(readers_mutex);
  if (block != nullptr) readers[block].insert(stream);
}

void hand_out(int index, const void* block) {
  use_on_stream(index, block, thread_stream(index));
  if (host_orders_streams) finish_work(index);
}

void note_host_orders_streams() { host_orders_streams = true; }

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
  if (bytes == 0) return;
  const bool is_between_gpus = to.is_cuda() && from.is_cuda() && to != from;
  if (is_between_gpus) finish_work(from.index());
  const int index = (to.is_cuda() ? to : from).index();
  {
    const Turn turn(index);
    check(driver().copy(target, source, bytes, turn.stream()), "copy memory");
  }
  if (is_between_gpus || (waits && to != from)) finish_work(index);
}

}  // namespace weft::cuda
