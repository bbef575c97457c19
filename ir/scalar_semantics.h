#pragma once
#include "ir/op_table.h"

namespace weft {

/// What an element-wise op means, on one element. `operand_dtype` is that of the last operand.
///
/// Integers wrap, and an integer divided by 0 gives 0 (a `checked` node reports it). `maximum` and
/// `minimum` pass NaN on. A negative or too large shift moves every bit out. `random` gives 63 bits
/// as an int64, or a float in [0, 1).
Literal evaluate_scalar(Op op, ScalarType dtype, ScalarType operand_dtype,
                        ArrayRef<Literal> operands);

/// Whether every back end gives the very bits of `evaluate_scalar`. Maths functions are only close.
constexpr bool is_exact(Op op) { return op_def(op).cost < kPolynomialCost; }

}  // namespace weft
