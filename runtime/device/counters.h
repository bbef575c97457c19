#pragma once
#include <atomic>
#include <cstdint>

namespace weft {

/// What `stats()` reports.
struct Counters {
  std::atomic<int64_t> kernels_launched;
  std::atomic<int64_t> kernels_compiled;
  std::atomic<int64_t> kernels_optimized;
  std::atomic<int64_t> plans_built;
  std::atomic<int64_t> disk_cache_hits;
  std::atomic<int64_t> bytes_in_use;
  std::atomic<int64_t> peak_bytes;
  std::atomic<int64_t> kept_bytes;
};

Counters& counters();

}  // namespace weft
