// The host's caching allocator; see size_class.h.
#pragma once
#include <cstdint>
#include <optional>

namespace weft::cpu {

/// As in `Backend`.
void* allocate(int64_t bytes);
void deallocate(void* block, int64_t bytes) noexcept;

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

}  // namespace weft::cpu
