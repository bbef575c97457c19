#pragma once
#include <optional>
#include <string>
#include <vector>

#include "ir/program/scheduled_program.h"

namespace weft::cuda {

/// The threads that run in lockstep, on every NVIDIA GPU.
inline constexpr int kWarp = 32;

/// How a kernel's loops fall on a GPU's threads. It is chosen for the hints, and correct for any
/// sizes that meet the guards which choosing it adds.
///
/// The *row* loops are counted through as one, and so are the *swept* loops. Each row has a group
/// of threads, its *members*, which share the sweep. A thread takes several *lanes* at a time.
struct Schedule {
  /// Outermost first. A scatter whose writes may land in any order has only row loops.
  std::vector<int> row_loops;
  std::vector<int> swept_loops;
  int threads = 256;  ///< In a block.
  int members = 1;
  /// Whether neighbouring threads, and a thread's lanes, go along the sweep or across the rows.
  bool runs_along_sweep = false;
  int lanes = 1;
  /// Whether a thread's lanes are neighbours in the innermost loop, or lie all the threads apart.
  bool lanes_are_packed = false;
  /// The accesses that move all of a thread's lanes in one instruction.
  std::vector<int> packed_accesses;
  /// The loads that are contiguous along the last row loop but one. If there are any, a block takes
  /// a square of the last two, and transposes those loads through shared memory. With packed lanes,
  /// they are packed too.
  std::vector<int> transposed_loads;
  bool needs_wide_indices = false;

  bool is_tiled() const { return !transposed_loads.empty(); }
  int rows_per_block() const { return threads / members * (runs_along_sweep ? 1 : lanes); }
};

/// For a kernel step of a program that was built for CUDA. Kernels that share a launch have
/// blocks of one size, and no shared memory of their own.
Schedule choose_schedule(const Step& step, bool shares_launch = false);

Grid grid_of(const Kernel& kernel, const Schedule& schedule);

std::string to_string(const Schedule& schedule);

}  // namespace weft::cuda
