#include "ir/routines/sort.h"

namespace weft {

SortDef::SortDef(const Call& call)
    : dtype(call.operands[0].dtype),
      rows(element_count({call.results[0].shape.begin(), call.results[0].shape.end() - 1})),
      length(call.operands[0].sizes.back()),
      count(call.results[0].shape.back()),
      largest(call.op == Op::kLargest) {}

std::vector<Type> sort_types(const Node& node, OperandTypes operands) {
  const Type& operand = *operands[0];
  const Shape& shape = node.type.shape;
  const auto agree = [](const Size& a, const Size& b) { return a.hint() == b.hint(); };
  WEFT_CHECK(!shape.empty() && shape.size() == operand.shape.size() &&
                 std::equal(shape.begin(), shape.end() - 1, operand.shape.begin(), agree) &&
                 shape.back().hint() <= operand.shape.back().hint(),
             "{}: cannot take {} from {}", node.op, shape, operand);
  return {{kInt64, shape}};
}

}  // namespace weft
