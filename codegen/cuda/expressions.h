// Values as CUDA C++ text, in terms of the prelude.
#pragma once
#include <string>
#include <vector>

#include "ir/op_table.h"

namespace weft::cuda {

/// A type has its name in the IR. In memory, a bool is a byte.
inline std::string_view memory_type(ScalarType dtype) {
  return ir_name(dtype == kBool ? kUInt8 : dtype);
}

std::string literal_expression(Literal value, ScalarType dtype);

/// The function object for what a reduction, scan or scatter combines with.
std::string_view combiner_expression(Op combiner);

/// The operands must be names, or otherwise need no parentheses.
std::string elementwise_expression(Op op, ScalarType dtype, ScalarType operand_dtype,
                                   const std::vector<std::string>& operands);

}  // namespace weft::cuda
