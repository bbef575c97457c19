#pragma once
#include <cstdint>
#include <string>

#include "codegen/cuda/kernel_source.h"
#include "ir/routines/sort.h"
#include "weft/scalar_type.h"

namespace weft::cuda {

/// The kernel for one pass of the merge sort in ir/routines/sort.h. It takes `source, target,
/// total, length, run, count, largest`, the last five as int64. With a `run` of 0, the source is
/// the elements, and otherwise sorted runs of entries. The pass that leaves whole rows sorted
/// writes the first `count` positions of each instead.
std::string sort_source(ScalarType dtype, std::string_view name = kKernelName);

}  // namespace weft::cuda
