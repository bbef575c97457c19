#include "ir/routines/matmul.h"

#include "ir/graph/shape_rule.h"

namespace weft {
namespace {

Value matmul_rule(const Backward& b) {
  return b.position == 0 ? apply(Op::kMatmul, {b.grad, transpose(b.operand(1))})
                         : apply(Op::kMatmul, {transpose(b.operand(0)), b.grad});
}

std::optional<Size> batch_stride_of(const Shape& sizes, const Shape& strides) {
  std::optional<Size> stride;
  Size span = 1;
  for (size_t dim = sizes.size() - 2; dim-- > 0; span = span * sizes[dim]) {
    if (sizes[dim].is(1)) continue;
    if (!stride) stride = strides[dim];
    if (!identical(strides[dim], *stride * span)) return std::nullopt;
  }
  return assume_at_most(0, stride.value_or(0)) ? std::optional(stride.value_or(0)) : std::nullopt;
}

}  // namespace

std::optional<BlasMatrix> as_blas_matrix(const Shape& sizes, const Shape& strides) {
  const std::optional<Size> batch_stride = batch_stride_of(sizes, strides);
  for (const bool is_row_major : {true, false}) {
    const size_t inner = sizes.size() - (is_row_major ? 1 : 2);
    const size_t outer = sizes.size() - (is_row_major ? 2 : 1);
    const Size leading = sizes[outer].is(1) ? sizes[inner] : strides[outer];
    if (batch_stride && (strides[inner].is(1) || sizes[inner].is(1)) &&
        assume_at_most(sizes[inner], leading))
      return BlasMatrix{is_row_major, leading, *batch_stride};
  }
  return std::nullopt;
}

const Derivative kMatmulDerivative{matmul_rule, {kSavesSecond, kSavesFirst}};

std::vector<Type> matmul_types(const Node& node, OperandTypes operands) {
  const Type& a = *operands[0];
  const Type& b = *operands[1];
  const size_t rank = a.shape.size();
  WEFT_CHECK(rank >= 2, "matmul: {} is not a matrix", a);
  check_match(node, a, b, axis_bit(rank - 1) | axis_bit(rank - 2));
  WEFT_CHECK(a.shape[rank - 1].hint() == b.shape[rank - 2].hint(),
             "matmul: cannot multiply {} by {}", a, b);
  const auto shape_of = [&](size_t k) -> const Shape& { return operands[k]->shape; };
  return {{a.dtype, result_sizes(node.op, 0, operands.size(), shape_of)}};
}

double matmul_flops(const Call& call, std::span<const int64_t> symbols) {
  return 2 * static_cast<double>(element_count(call.results[0].shape).evaluate(symbols)) *
         static_cast<double>(as_matmul(call).value().k.evaluate(symbols));
}

std::optional<MatmulDef> as_matmul(const Call& call) {
  if (call.op != Op::kMatmul) return std::nullopt;
  const Shape& shape = call.results[0].shape;
  MatmulDef matmul{.dtype = call.operands[0].dtype,
                   .batch = Shape(shape.begin(), shape.end() - 2),
                   .m = shape[shape.size() - 2],
                   .n = shape.back(),
                   .k = call.operands[0].sizes.back()};
  const int64_t batch_dims = std::ssize(matmul.batch);
  for (int k = 0; k < 2; ++k) {
    const Call::Argument& operand = call.operands[k];
    Shape& strides = k == 0 ? matmul.a_strides : matmul.b_strides;
    strides = operand.strides;
    if (!operand.conv_dims.empty()) {
      matmul.patches = {k, operand.conv_dims, operand.sizes[batch_dims],
                        Shape(strides.begin() + batch_dims, strides.end()), operand.is_transposed};
      if (k == 0)
        matmul.k =
            product_of(operand.conv_dims, operand.is_transposed ? &ConvDim::taps : &ConvDim::count);
    } else if (operand.sizes.size() > shape.size()) {
      matmul.has_panels = true;
    } else {
      continue;
    }
    strides.resize(batch_dims);
    strides.resize(batch_dims + 2, 0);
  }
  return matmul;
}

}  // namespace weft
