#include "runtime/allocator.h"

#include <absl/base/config.h>
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "ir/check.h"
#include "ir/lock.h"
#include "runtime/counters.h"
#include "runtime/cuda/memory.h"
#include "runtime/out_of_memory.h"

namespace weft {
namespace {

constexpr uint64_t kAlignment = 64;
constexpr uint64_t kHugePage = uint64_t{2} << 20;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr uint64_t kMaxCachedBytes = 0;  // Reuse would hide a use after free.
#else
constexpr uint64_t kMaxCachedBytes = uint64_t{1} << 30;
#endif
// Buffers leave this much, so that the few small lists of a launch do not fail with an input half
// overwritten. It is what `malloc` asks the system for when its heap cannot grow.
constexpr uint64_t kSpareBytes = uint64_t{1} << 20;
// Each doubling of size has 8 classes, so a block is at most an eighth too large.
constexpr int kClassBits = 3;

struct SizeClass {
  size_t number;
  uint64_t bytes;
};

SizeClass size_class(int64_t bytes) {
  const uint64_t last = std::max<uint64_t>(bytes, kAlignment) - 1;
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - kClassBits;
  const uint64_t steps = last >> shift;
  return {(static_cast<size_t>(shift - 1) << kClassBits) + steps, (steps + 1) << shift};
}

void* allocate_fresh(uint64_t bytes) {
  const bool is_huge = bytes >= kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, is_huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
  if (bytes >= kSpareBytes / 8 && !has_room(kSpareBytes)) {
    std::free(block);
    return nullptr;
  }
  if (is_huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

// Each free block holds the address of the next in its class.
class FreeBlocks {
 public:
  void* take(SizeClass size) {
    const Lock lock(mutex_);
    void*& first = lists_[size.number];
    if (first == nullptr) return nullptr;
    bytes_ -= size.bytes;
    return pop(first);
  }

  void put(void* block, SizeClass size) {
    if (size.bytes > kMaxCachedBytes) {
      std::free(block);
      return;
    }
    const Lock lock(mutex_);
    if (bytes_ + size.bytes > kMaxCachedBytes) free_all();
    *static_cast<void**>(block) = std::exchange(lists_[size.number], block);
    bytes_ += size.bytes;
  }

  void clear() {
    const Lock lock(mutex_);
    free_all();
  }

 private:
  static void* pop(void*& list) { return std::exchange(list, *static_cast<void**>(list)); }

  void free_all() {
    for (void*& list : lists_) {
      while (list != nullptr) std::free(pop(list));
    }
    bytes_ = 0;
  }

  std::mutex mutex_;
  std::array<void*, (64 << kClassBits)> lists_{};
  uint64_t bytes_ = 0;
};

constinit FreeBlocks free_blocks;

AllocationHooks* hooks = nullptr;

void* allocate_on_host(int64_t bytes, SizeClass size) {
  void* block = nullptr;
  try_with_caches_freed([&] {
    const std::optional<void*> placed = hooks != nullptr ? hooks->allocate(bytes) : std::nullopt;
    block = placed ? *placed : free_blocks.take(size);
    if (!placed && block == nullptr) block = allocate_fresh(size.bytes);
    return block != nullptr;
  });
  return block;
}

}  // namespace

void release_free_blocks() {
  free_blocks.clear();
  malloc_trim(0);
}

AllocationHooks* set_allocation_hooks(AllocationHooks* given) {
  return std::exchange(hooks, given);
}

void* allocate(int64_t bytes, Device device) {
  const SizeClass size = size_class(bytes);
  void* block = device.is_cpu() ? allocate_on_host(bytes, size)
                                : cuda::allocate(device.index(), static_cast<int64_t>(size.bytes));
  Counters& all = counters();
  WEFT_CHECK_AS(OutOfMemory, block != nullptr,
                "out of memory: cannot allocate {} bytes on {}, with {} in use", bytes,
                device.str(), all.bytes_in_use.load());
  const int64_t in_use = all.bytes_in_use += bytes;
  for (int64_t peak = all.peak_bytes; peak < in_use;) {
    if (all.peak_bytes.compare_exchange_weak(peak, in_use)) break;
  }
  return block;
}

void deallocate(void* block, int64_t bytes, Device device) noexcept {
  counters().bytes_in_use -= bytes;
  const SizeClass size = size_class(bytes);
  if (device.is_cpu()) {
    if (hooks == nullptr || !hooks->deallocate(block, bytes)) free_blocks.put(block, size);
  } else {
    cuda::deallocate(device.index(), block, static_cast<int64_t>(size.bytes));
  }
}

}  // namespace weft
