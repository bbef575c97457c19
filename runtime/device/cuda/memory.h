#pragma once
#include <cstdint>

#include "weft/device.h"

namespace weft::cuda {

/// Device memory, on a boundary of 256 bytes; null if there is none, even after emptying the cache.
/// A freed block can be handed out again at once, since the work that still uses it comes earlier
/// (see streams.h).
void* allocate(int index, int64_t bytes);
void deallocate(int index, void* block, int64_t bytes) noexcept;

/// In bytes. What is reserved is allocated, or freed and kept for reuse.
struct MemoryUse {
  int64_t allocated = 0, peak_allocated = 0, reserved = 0, peak_reserved = 0;
};
MemoryUse memory_use(int index);
void reset_peaks(int index);
/// What the driver has left, for any process.
int64_t free_bytes(int index);

/// Says that the host may read the block on that stream, up to the moment that it is freed.
void use_on_stream(int index, const void* block, void* stream);
/// Call before the host gets a block's address. Its value is then ready on the thread's stream.
/// Null stands for memory of the host's own.
void hand_out(int index, const void* block);
/// Says that the host orders streams by weft's events. A lazy value may be computed after the event
/// that was meant to follow it, so from now on `hand_out` waits for the GPU.
void note_host_orders_streams();

/// Host memory that a GPU can copy from while the host goes on.
void* allocate_pinned(int64_t bytes);
void deallocate_pinned(void* block) noexcept;

/// At least one side is a GPU. A copy within one GPU is only queued. So is any other, unless
/// `waits`.
void copy(void* target, Device to, const void* source, Device from, int64_t bytes, bool waits);

}  // namespace weft::cuda
