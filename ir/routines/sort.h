#pragma once
#include "ir/routines/routine.h"

namespace weft {

constexpr bool is_sort(Op op) { return op == Op::kSmallest || op == Op::kLargest; }

/// A call of `smallest` or `largest`: the positions of the first `count` elements of each row.
struct SortDef {
  explicit SortDef(const Call& call);

  ScalarType dtype;
  Size rows, length, count;
  bool largest;
};

/// On a GPU, it is a merge sort in which each element finds its own place, one thread to an
/// element. The first pass sorts runs of `kFirstRun` by counting, and each later one merges pairs
/// of runs by binary search. The code generator and the runtime agree on these.
namespace cuda {
/// A warp then reads one run.
inline constexpr int64_t kFirstRun = 32;
/// The block size that kernels have by default.
inline constexpr int kSortThreads = 256;
/// A key and a position.
inline constexpr int64_t kSortEntryBytes = 16;
}  // namespace cuda

}  // namespace weft
