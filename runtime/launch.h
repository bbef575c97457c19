#pragma once
#include "runtime/step_call.h"

namespace weft {

/// Consecutive steps that are handed to the threads at once.
struct Launch {
  enum class Kind : uint8_t {
    kKernels,  ///< One kernel, or small ones that share no memory which any of them writes.
    kMatmul,   ///< With its epilogue, if it has one.
    kSort,
    kChain,
  };
  Kind kind;
  std::span<const CompiledStep> steps;

  /// It needs none of the frame's memory.
  int64_t scratch_bytes(const Frame& frame) const;
  void run(const Frame& frame) const;
};

std::vector<Launch> group_launches(const Program& program, std::span<const CompiledStep> steps);

}  // namespace weft
