#pragma once
#include <optional>
#include <string>
#include <vector>

#include "codegen/sweeps.h"
#include "ir/program/program.h"
#include "ir/target.h"

namespace weft {

/// A vector or tile loop is best cut at multiples of this, so that just its true end has a tail.
inline constexpr int64_t kVectorGrain = 64;

/// A loop whose range the caller chooses. The range starts at a multiple of `grain`, and ends at
/// one or with the loop.
struct Cut {
  int loop;
  int64_t grain = 1;
};

/// Memory is prefetched for the iteration that lies `distance` further along `loop`.
struct Lookahead {
  int loop;
  int64_t distance;
};

/// How a kernel's loops run on a CPU. It is chosen for the hints and correct for any sizes.
struct CpuSchedule {
  /// Each kind of loop, outermost first.
  std::vector<int> parallel_order;
  std::vector<int> serial_order;
  /// The loop whose iterations are a vector's lanes; the innermost of its kind.
  std::optional<int> vector_loop;
  int lanes = 1;
  /// Vectors per iteration. Their instructions interleave, which hides latency.
  int unroll = 1;
  /// The loop along which a transposed operand is contiguous. It advances `lanes` at a time just
  /// outside the vector loop, and the square of elements is transposed in registers.
  std::optional<int> tile_loop;
  /// Short loops whose iterations are written out, so that what depends on them is a constant.
  LoopSet unrolled = 0;
  /// A `dot` adds up the terms of so many of the innermost serial loops plainly; see dots.h. If
  /// that is a long one, it is cut into runs of `run_length` iterations.
  int run_loops = 0;
  int64_t run_length = 0;
  /// The loops by which the work is dealt out to threads, or to the blocks of a chain.
  std::vector<Cut> cuts;
  std::optional<Lookahead> lookahead;
  /// The buffers whose whole vectors are stored past the caches. Those must be aligned...
  std::vector<int> streamed;
  /// ...unless this is set: the vector loop then does its unaligned ends apart.
  bool aligns_streams = false;

  /// Whether the loop's range may start or end inside a vector.
  bool is_ragged(int loop) const;
};

/// Chooses the loop order, vectors, tiles and cuts; see traffic.h for the rest.
CpuSchedule choose_schedule(const Kernel& kernel, const CpuTarget& target);

/// The same for a step of a program whose memory is planned, with the rest decided too.
CpuSchedule choose_schedule(const Program& program, const Step& step, const CpuTarget& target);

std::string to_string(const CpuSchedule& schedule);

/// Whether elements this far apart are best picked out of whole vectors.
inline bool is_short_stride(const Size& stride, int lanes) {
  return stride.is_constant() && stride.hint() > 1 && stride.hint() <= lanes / 2;
}

}  // namespace weft
