// uint16, uint32 and uint64, in terms of the signed integers that have the same bits.
#pragma once
#include <absl/functional/function_ref.h>

#include "frontend/tensor/variable.h"

namespace weft {

/// Of the same width.
ScalarType unsigned_type(ScalarType stored);

/// From an unsigned dtype or to one. Neither is complex.
Variable unsigned_cast(const Variable& x, ScalarType to);

/// `op`, which `on_bits` records on signed integers. It refuses one that cannot be done so.
Variable unsigned_op(Op op, Variables operands,
                     absl::FunctionRef<Variable(const Variables&)> on_bits);

}  // namespace weft
