#include "runtime/device/cpu/memory.h"

#include <absl/base/config.h>
#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "runtime/device/out_of_memory.h"
#include "runtime/device/size_class.h"
#include "support/lock.h"
#include "support/thread_shard.h"

namespace weft::cpu {
namespace {

// That of x86-64, and of AArch64 with 4 KB pages.
constexpr uint64_t kHugePage = uint64_t{2} << 20;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr uint64_t kMaxCachedBytes = 0;  // Reuse would hide a use after free.
#else
// Holds the temporaries of a large training step, and bounds what an idle program keeps.
constexpr uint64_t kMaxCachedBytes = uint64_t{1} << 30;
#endif
// A block that fits a core's own cache is likely still in that of the thread that freed it.
constexpr uint64_t kMaxSmallBytes = uint64_t{256} << 10, kMaxBytesPerShard = uint64_t{2} << 20;
// Buffers leave this much, so that the few small lists of a launch do not fail with an input half
// overwritten. It is what `malloc` asks the system for when its heap cannot grow.
constexpr uint64_t kSpareBytes = uint64_t{1} << 20;

void* allocate_fresh(uint64_t bytes) {
  const bool is_huge = bytes >= kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, is_huge ? kHugePage : kBlockAlignment, bytes) != 0) return nullptr;
  if (bytes >= kSpareBytes / 8 && !has_room(kSpareBytes)) {
    std::free(block);
    return nullptr;
  }
  if (is_huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

// Each free block holds the address of the next in its class.
class alignas(kCacheLineBytes) FreeBlocks {
 public:
  void* take(SizeClass size) {
    const Lock lock(mutex_);
    void*& first = lists_[size.number];
    if (first == nullptr) return nullptr;
    bytes_ -= size.bytes;
    return pop(first);
  }

  // False if it would then hold more than `bound`.
  bool try_put(void* block, SizeClass size, uint64_t bound) {
    const Lock lock(mutex_);
    if (bytes_ + size.bytes > bound) return false;
    *static_cast<void**>(block) = std::exchange(lists_[size.number], block);
    bytes_ += size.bytes;
    return true;
  }

  // Where sizes keep growing, the blocks of the last few would never be asked for again.
  void free_one_a_little_below(SizeClass size) {
    constexpr size_t kClassesPerDoubling = size_t{1} << kClassBits;
    const Lock lock(mutex_);
    for (uint64_t bytes = size.bytes, tries = 0; tries < kClassesPerDoubling / 2; ++tries) {
      const SizeClass smaller =
          size_class(static_cast<int64_t>(bytes - bytes / kClassesPerDoubling));
      bytes = smaller.bytes;
      if (lists_[smaller.number] == nullptr) continue;
      std::free(pop(lists_[smaller.number]));
      bytes_ -= bytes;
      return;
    }
  }

  void clear() {
    const Lock lock(mutex_);
    for (void*& list : lists_) {
      while (list != nullptr) std::free(pop(list));
    }
    bytes_ = 0;
  }

 private:
  static void* pop(void*& list) { return std::exchange(list, *static_cast<void**>(list)); }

  std::mutex mutex_;
  std::array<void*, (64 << kClassBits)> lists_{};
  uint64_t bytes_ = 0;
};

constinit FreeBlocks common_blocks;
constinit std::array<FreeBlocks, kShards> small_blocks;

void* take_free_block(SizeClass size) {
  void* block = size.bytes <= kMaxSmallBytes ? small_blocks[thread_shard()].take(size) : nullptr;
  return block != nullptr ? block : common_blocks.take(size);
}

void keep_free_block(void* block, SizeClass size) {
  if (size.bytes > kMaxCachedBytes) {
    std::free(block);
  } else if (size.bytes > kMaxSmallBytes ||
             !small_blocks[thread_shard()].try_put(block, size, kMaxBytesPerShard)) {
    while (!common_blocks.try_put(block, size, kMaxCachedBytes)) common_blocks.clear();
  }
}

AllocationHooks* hooks = nullptr;

}  // namespace

void* allocate(int64_t bytes) {
  const SizeClass size = size_class(bytes);
  void* block = nullptr;
  try_with_caches_freed([&] {
    const std::optional<void*> placed = hooks != nullptr ? hooks->allocate(bytes) : std::nullopt;
    block = placed ? *placed : take_free_block(size);
    if (placed || block != nullptr) return block != nullptr;
    if (size.bytes > kMaxSmallBytes) common_blocks.free_one_a_little_below(size);
    block = allocate_fresh(size.bytes);
    return block != nullptr;
  });
  return block;
}

void deallocate(void* block, int64_t bytes) noexcept {
  if (hooks == nullptr || !hooks->deallocate(block, bytes))
    keep_free_block(block, size_class(bytes));
}

void release_free_blocks() {
  common_blocks.clear();
  for (FreeBlocks& blocks : small_blocks) blocks.clear();
  malloc_trim(0);
}

AllocationHooks* set_allocation_hooks(AllocationHooks* given) {
  return std::exchange(hooks, given);
}

}  // namespace weft::cpu
