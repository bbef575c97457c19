// What can be said of a value at the call, so that a check of it need not wait for a read.
#pragma once
#include <optional>

#include "runtime/trace/trace.h"

namespace weft {

/// Whether it is plain, with no kernel run, that each element of an integer value is from `low` to
/// `high`, or is `exempt`. False may also mean that it is not known.
bool is_plainly_within(const NodeRef& value, int64_t low, int64_t high,
                       std::optional<int64_t> exempt = {});

/// Whether a value on the CPU is in memory, or follows from memory and numbers by a few views,
/// casts and integer sums or products.
bool is_at_hand(const NodeRef& value);

}  // namespace weft
