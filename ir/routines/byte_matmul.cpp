#include "ir/routines/byte_matmul.h"

#include "ir/routines/routine.h"

namespace weft {

std::vector<Type> byte_matmul_types(const Node& /*node*/, OperandTypes operands) {
  const Type& a = *operands[0];
  const Type& b = *operands[1];
  WEFT_CHECK(a.dtype == kInt8 && b.dtype == kInt8 && a.shape.size() == 2 && b.shape.size() == 4 &&
                 a.shape[1].hint() == b.shape[1].hint() * kBytesPerLane &&
                 b.shape[2].hint() == kBytePanelWidth && b.shape[3].hint() == kBytesPerLane &&
                 element_count(b.shape).hint() > 0,
             "byte_matmul: cannot multiply {} by {}", a, b);
  return {{kInt32, {a.shape[0], b.shape[0] * kBytePanelWidth}}};
}

double byte_matmul_flops(const Call& call, std::span<const int64_t> symbols) {
  return 2 * static_cast<double>(call.operands[0].sizes[0].evaluate(symbols)) *
         static_cast<double>(element_count(call.operands[1].sizes).evaluate(symbols));
}

std::vector<Value> decompose_byte_matmul(const Node& node, const std::vector<Value>& operands) {
  const Value a = operands[0];
  const Value b = reshape(permute(operands[1], {1, 3, 0, 2}), {a.shape()[1], node.type.shape[1]});
  return {apply(Op::kMatmul, {cast(a, kInt32), cast(b, kInt32)})};
}

}  // namespace weft
