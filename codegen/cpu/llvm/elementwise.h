#pragma once
#include <vector>

#include "codegen/cpu/llvm/lanes.h"
#include "ir/op_table.h"

namespace weft {

/// The vector form of `evaluate_scalar`. `operand_dtype` is that of the last operand.
Lanes emit_elementwise(Op op, ScalarType dtype, ScalarType operand_dtype,
                       const std::vector<Lanes>& operands);

}  // namespace weft
