// `block_matmul a, b, scales` multiplies int16 by int16, with a float32 scale for each block of a
// column's terms. A block's sum wraps in int32. The operands hold pairs of int16 in words: a is
// [rows, pairs]. As in ir/graph/dequantize.h, b is [bands, pairs, 32] and the scales are
// [bands, blocks, 32]. The result is [rows, 32 * bands].
#include "ir/graph/dequantize.h"
#include "ir/routines/routine.h"

namespace weft {

std::vector<Type> block_matmul_types(const Node& /*node*/, OperandTypes operands) {
  const Type& a = *operands[0];
  const Type& b = *operands[1];
  const Type& scales = *operands[2];
  const auto is_in_bands = [&](const Type& part) {
    return part.shape.size() == 3 && part.shape[0].hint() == b.shape[0].hint() &&
           part.shape[2].hint() == kBandRows && element_count(part.shape).hint() > 0;
  };
  WEFT_CHECK(a.dtype == kInt32 && b.dtype == kInt32 && scales.dtype == kFloat32 &&
                 a.shape.size() == 2 && is_in_bands(b) && is_in_bands(scales) &&
                 a.shape[1].hint() == b.shape[1].hint() &&
                 b.shape[1].hint() % scales.shape[1].hint() == 0,
             "block_matmul: cannot multiply {} by {}, with the scales {}", a, b, scales);
  return {{kFloat32, {a.shape[0], b.shape[0] * kBandRows}}};
}

double block_matmul_flops(const Call& call, std::span<const int64_t> symbols) {
  return 4 * static_cast<double>(call.operands[0].sizes[0].evaluate(symbols)) *
         static_cast<double>(element_count(call.operands[1].sizes).evaluate(symbols));
}

std::vector<Value> decompose_block_matmul(const Node& node, const std::vector<Value>& operands) {
  const Size rows = node.type.shape[0];
  const Size bands = operands[1].shape()[0];
  const Size blocks = operands[2].shape()[1];
  const int64_t pairs = pinned(operands[1].shape()[1]) / pinned(blocks);
  const Shape all{rows, bands, blocks, pairs, kBandRows};
  const Value a = expand(reshape(operands[0], {rows, 1, blocks, pairs, 1}), all);
  const Value b = expand(reshape(operands[1], {1, bands, blocks, pairs, kBandRows}), all);
  const Value sums = cast(apply(Op::kSum, {apply(Op::kPairDot, {a, b})}, axis_bit(3)), kFloat32);
  const Value scales = expand(reshape(operands[2], {1, bands, blocks, 1, kBandRows}), sums.shape());
  return {reshape(apply(Op::kSum, {sums * scales}, axis_bit(2)), node.type.shape)};
}

}  // namespace weft
