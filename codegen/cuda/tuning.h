#pragma once
#include <cstdint>

namespace weft::cuda {

/// The parameters of kernels' schedules, each a power of two. The defaults follow from the
/// hardware's published limits, and none has been tuned by measurement.
struct Tuning {
  int64_t threads = 256;    ///< In a block.
  int64_t pack_bytes = 16;  ///< What a thread moves with one instruction.
  int64_t lanes = 4;        ///< The elements that a thread takes, where it cannot move them as one.
  /// About half the threads that a large GPU keeps resident.
  int64_t enough_threads = int64_t{1} << 17;
  /// The most threads for one row. Half of what a block may have leaves each 128 registers.
  int64_t members = 512;
  /// With fewer, a thread would spend longer on the reduction across threads than on its own part.
  int64_t steps_per_member = 4;
};

/// The defaults, but for what `WEFT_CUDA_TUNING` says: `threads=128,lanes=2`.
const Tuning& tuning();

}  // namespace weft::cuda
