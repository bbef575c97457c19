// The most that this machine can do, on as many threads as weft uses.
#pragma once
#include <cstdint>

#include "timing.h"

namespace bench {

enum class Stores : uint8_t { kPlain, kStreaming };

/// A copy that reads and writes `bytes` in all.
Step copy_of(int64_t bytes, Stores stores);

/// The most bytes a second that can be read from memory, beyond the caches.
double read_bandwidth();

/// `flops` float32 operations, as multiply-adds that stay in registers.
Step multiply_adds(int64_t flops);

}  // namespace bench
