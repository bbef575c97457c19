#include "ir/graph/derivative.h"

namespace weft {

// The gradient of a product or a sum is one op, which rounds once by itself.
Value Backward::widen(Value x) const {
  const Op op = node().op;
  const bool is_one_op = is_routine(op) || op == Op::kSum || kind_of(op) == OpKind::kConvolution;
  return does_arithmetic(op) && !is_one_op ? cast(x, widened(x.dtype())) : x;
}

}  // namespace weft
