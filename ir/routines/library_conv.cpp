// `library_conv`, `library_conv_input` and `library_conv_weight`: the convolutions of the same
// names, as calls of cuDNN. A half is summed in float32, and rounded once.
#include "ir/routines/routine.h"

namespace weft {
namespace {

Op plain(Op routine) {
  return std::ranges::find(kLibraryConvs, routine, &std::pair<Op, Op>::second)->first;
}

}  // namespace

std::vector<Type> library_conv_types(const Node& node, OperandTypes operands) {
  return {infer_type({.op = plain(node.op), .conv_dims = node.conv_dims},
                     {operands.begin(), operands.end()})};
}

double library_conv_flops(const Call& call, std::span<const int64_t> symbols) {
  const Shape& w =
      call.op == Op::kLibraryConvWeight ? call.results[0].shape : call.operands[1].sizes;
  const Size windows =
      call.operands[0].sizes[0] * product_of(call.operands[0].conv_dims, &ConvDim::count);
  return 2 * static_cast<double>(element_count(w).evaluate(symbols)) *
         static_cast<double>(windows.evaluate(symbols));
}

std::vector<Value> decompose_library_conv(const Node& node, const std::vector<Value>& operands) {
  return {apply(plain(node.op), operands, node.conv_dims)};
}

}  // namespace weft
