#pragma once
#include <cstdint>

namespace weft {

inline constexpr int64_t kCacheLine = 64;

/// What code generation needs to know about a processor.
struct CpuTarget {
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l2_bytes = int64_t{256} * 1024;
  int64_t last_cache_bytes = int64_t{32} << 20;
};

const CpuTarget& host_target();

}  // namespace weft
