#pragma once
#include "runtime/device/cpu/kernel_call.h"

namespace weft::cpu {

/// Consecutive steps that are handed to the threads at once.
struct Launch {
  enum class Kind : uint8_t {
    kKernels,  ///< One kernel, or small ones that share no memory which any of them writes.
    kRoutine,
    kRoutineWithKernels,  ///< It has a prologue, an epilogue or both.
    kChain,
  };
  Kind kind;
  std::span<const LoadedStep> steps;

  /// It needs none of the frame's memory.
  int64_t scratch_bytes(const Frame& frame) const;
  void run(const Frame& frame) const;
};

std::vector<Launch> group_launches(const ScheduledProgram& program,
                                   std::span<const LoadedStep> steps);

}  // namespace weft::cpu
