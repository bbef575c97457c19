// What can be said of a value at the call, so that a check of it need not wait for a read.
//
// The host cannot look into a GPU's memory without waiting. So it notes the bounds of integers when
// it copies them there, and infers those of the integers that are computed there.
#pragma once
#include <optional>

#include "runtime/trace/trace.h"

namespace weft {

struct Walk;

/// Whether it is plain, with no kernel run, that each element of an integer value is from `low` to
/// `high`, or is `exempt`. False may also mean that it is not known.
bool is_plainly_within(const NodeRef& value, int64_t low, int64_t high,
                       std::optional<int64_t> exempt = {});

/// Of `count` elements on the host. Null unless they could be indices, and are not too many.
std::unique_ptr<const IntegerBounds> measure_bounds(ScalarType dtype, const void* elements,
                                                    int64_t count);
/// For each node that a walk on a GPU stores; null if none are plain. Call under the evaluation
/// lock.
using OutputBounds = std::vector<std::unique_ptr<const IntegerBounds>>;
OutputBounds infer_output_bounds(const Walk& walk);

/// Whether a value on the CPU is in memory, or follows from memory and numbers by a few views,
/// casts and integer sums or products.
bool is_at_hand(const NodeRef& value);

}  // namespace weft
