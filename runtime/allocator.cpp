#include "runtime/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "ir/check.h"
#include "runtime/counters.h"
#include "runtime/cuda/memory.h"

namespace weft {
namespace {

constexpr uint64_t kAlignment = 64;
constexpr uint64_t kHugePage = uint64_t{2} << 20;
constexpr uint64_t kMaxCachedBytes = uint64_t{1} << 30;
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
  if (is_huge) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

// Each free block holds the address of the next in its class.
class FreeBlocks {
 public:
  void* take(SizeClass size) {
    const std::lock_guard lock(mutex_);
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
    const std::lock_guard lock(mutex_);
    if (bytes_ + size.bytes > kMaxCachedBytes) free_all();
    *static_cast<void**>(block) = std::exchange(lists_[size.number], block);
    bytes_ += size.bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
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

void* allocate_on_host(SizeClass size) {
  void* block = free_blocks.take(size);
  if (block == nullptr) block = allocate_fresh(size.bytes);
  if (block != nullptr) return block;
  free_blocks.clear();
  return allocate_fresh(size.bytes);
}

}  // namespace

void* allocate(int64_t bytes, Device device) {
  const SizeClass size = size_class(bytes);
  void* block = device.is_cpu() ? allocate_on_host(size)
                                : cuda::allocate(device.index(), static_cast<int64_t>(size.bytes));
  Counters& all = counters();
  WEFT_CHECK(block != nullptr, "out of memory: cannot allocate {} bytes on {}, with {} in use",
             bytes, device.str(), all.bytes_in_use.load());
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
    free_blocks.put(block, size);
  } else {
    cuda::deallocate(device.index(), block, static_cast<int64_t>(size.bytes));
  }
}

}  // namespace weft
