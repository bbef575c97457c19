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
  bool gains_by_streaming = true;
};

const CpuTarget& host_target();
/// Lets a test run the code that another processor would get. Call it before anything is compiled,
/// with vectors no wider than the host's.
void pretend_host_is(const CpuTarget& target);

}  // namespace weft
