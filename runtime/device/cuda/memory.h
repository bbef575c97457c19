#pragma once
#include <cstdint>

#include "weft/device.h"

namespace weft::cuda {

/// Device memory, on a boundary of 256 bytes; null if there is none, even after emptying the cache.
/// A freed block can be handed out again at once, since the work that still uses it is earlier in
/// the same stream.
void* allocate(int index, int64_t bytes);
void deallocate(int index, void* block, int64_t bytes) noexcept;

/// Host memory that a GPU can copy from while the host goes on.
void* allocate_pinned(int64_t bytes);
void deallocate_pinned(void* block) noexcept;

/// At least one side is a GPU. A copy within one GPU is only queued. So is any other, unless
/// `waits`.
void copy(void* target, Device to, const void* source, Device from, int64_t bytes, bool waits);

}  // namespace weft::cuda
