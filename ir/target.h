// What code is generated for. A target is a plain value, which scheduling and emission are given.
#pragma once
#include <cstdint>
#include <string>
#include <variant>

namespace weft {

/// In bytes, on every processor that weft runs on.
inline constexpr int64_t kCacheLine = 64;

/// The defaults suit any 64-bit processor.
struct CpuTarget {
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l2_bytes = int64_t{256} * 1024;
  int64_t last_cache_bytes = int64_t{32} << 20;
  bool gains_by_streaming = true;  ///< Whether non-temporal stores beat ordinary ones.
  /// In LLVM's words, such as `x86_64-unknown-linux-gnu`, `znver3` and `+avx2,-avx512f`.
  std::string triple, processor, features;

  /// All that a scheduled kernel's machine code depends on.
  std::string instruction_set() const {
    return triple + " " + processor + " " + features + " " + std::to_string(vector_bytes);
  }
};

struct CudaTarget {
  int architecture = 0;  ///< The compute capability, such as 90 for 9.0.
};

using Target = std::variant<CpuTarget, CudaTarget>;

}  // namespace weft
