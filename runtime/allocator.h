// A caching allocator. Fresh pages cost more to touch than most kernels take to fill them, so freed
// blocks are kept, up to a bound, for the next request of about their size.
#pragma once
#include <cstdint>

#include "weft/device.h"

namespace weft {

/// Memory aligned for any vector. Throws `Error` if there is none, even after emptying the cache.
void* allocate(int64_t bytes, Device device);
void deallocate(void* block, int64_t bytes, Device device) noexcept;

}  // namespace weft
