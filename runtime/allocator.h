// A caching allocator. Fresh pages cost more to touch than most kernels take to fill them, so freed
// blocks are kept, up to a bound, for the next request of about their size.
#pragma once
#include <cstdint>
#include <optional>

#include "weft/device.h"

namespace weft {

/// Memory aligned for any vector. Throws `OutOfMemory` if there is none, even with empty caches.
void* allocate(int64_t bytes, Device device);
void deallocate(void* block, int64_t bytes, Device device) noexcept;

/// Gives the host's cached blocks back to the system.
void release_free_blocks();

/// Lets a test refuse or place the host's blocks.
class AllocationHooks {
 public:
  virtual ~AllocationHooks() = default;
  /// A block, null to fail, or nothing to leave it to the allocator.
  virtual std::optional<void*> allocate(int64_t bytes) = 0;
  /// Says whether the block was one of its own.
  virtual bool deallocate(void* block, int64_t bytes) = 0;
};
/// Gives the hooks that there were. No other thread may be allocating.
AllocationHooks* set_allocation_hooks(AllocationHooks* given);

}  // namespace weft
