// Checks that many ops make of their arguments. `op` is the name that the user called.
#pragma once
#include "ir/graph.h"
#include "runtime/layout.h"
#include "weft/scalar.h"

namespace weft {

/// Below the IR's limit, since some ops add dims of their own.
inline constexpr int64_t kMaxTensorRank = kMaxRank / 2;
/// Low enough that counts of bytes, and of work, cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

/// A dim counted from the front. As in PyTorch, a 0-d tensor accepts 0 and -1.
int64_t wrap_dim(const char* op, int64_t dim, int64_t rank);
/// A set of distinct dims; all of them if the list is empty.
Axes wrap_dims(const char* op, IntArrayRef dims, int64_t rank);

/// Refuses negative sizes, and shapes past the limits above.
void check_sizes(const char* op, IntArrayRef sizes);

/// The number as an element of `dtype`; an integer that does not fit wraps.
Literal to_literal(const Scalar& value, ScalarType dtype);
/// Likewise, but refuses a number that the dtype cannot hold.
Literal checked_literal(const char* op, const Scalar& value, ScalarType dtype);

}  // namespace weft
