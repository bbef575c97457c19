#pragma once
#include "codegen/cuda/kernel_source.h"

namespace weft::cuda {

struct SharedLaunch {
  ScheduledStep step;
  std::string source;
};

/// One kernel that does the work of several steps, from `first` on, that `share_launches` has put
/// together. It takes as many as its arguments have room for. Each has a range of the blocks:
///
///     if (blockIdx.x < 36) {                     // three steps with the same code, of 12 blocks
///     each
///       f32* p0; switch (blockIdx.x / 12) { case 0: p0 = b0; break; case 1: p0 = b1; break; ... }
///       part0(blockIdx.x % 12, p0);
///     } else if ...
///
/// Gives nothing if the first would be alone.
std::optional<SharedLaunch> write_shared_launch(const Program& program, int first);

}  // namespace weft::cuda
