#pragma once
#include <cstdint>
#include <string>

#include "codegen/cuda/kernel_source.h"
#include "weft/scalar_type.h"

namespace weft::cuda {

/// A merge sort in which each element finds its own place, one thread to an element. The first pass
/// sorts runs of `kFirstRun` by counting, and each later one merges pairs of runs by binary search.
inline constexpr int64_t kFirstRun = 32;
inline constexpr int kSortThreads = 256;
/// A key and a position.
inline constexpr int64_t kSortEntryBytes = 16;

/// The kernel for one pass. It takes `source, target, total, length, run, count, largest`, the last
/// five as int64. With a `run` of 0, the source is the elements, and otherwise sorted runs of
/// entries. The pass that leaves whole rows sorted writes the first `count` positions of each
/// instead.
std::string sort_source(ScalarType dtype, std::string_view name = kKernelName);

}  // namespace weft::cuda
