#include "passes/decompose.h"

#include "ir/builder.h"

namespace weft {
namespace {

// Each piece is written into its place, so whatever computes it writes there directly.
Value decompose_cat(GraphBuilder& builder, const Node& node) {
  const int dim = node.dim();
  Value result = builder.source(Op::kEmpty, node.type);
  Size start = 0;
  for (const NodeId piece : node.operands) {
    const Size length = builder.type_of(piece).shape[dim];
    result =
        update(result, builder.value(piece), Window::narrowed(node.type.shape, dim, start, length));
    start = start + length;
  }
  return result;
}

// Subtracting the largest element keeps `exp` from overflowing.
Value decompose_softmax(Value x, const Node& node) {
  const Value shifted = x - reduce_across(Op::kAmax, x, node.axes);
  const Value powers = apply(Op::kExp, {shifted});
  const Value total = apply(Op::kSum, {powers}, node.axes);
  if (node.op == Op::kSoftmax) return powers * expand(1 / total, x.shape());
  return shifted - expand(apply(Op::kLog, {total}), x.shape());
}

bool suits_tiled_matmul(const Type& result) {
  const size_t rank = result.shape.size();
  return isFloatingType(result.dtype) && !result.shape[rank - 1].is(1) &&
         !result.shape[rank - 2].is(1);
}

// sum over k of a[..., m, k, 1] * b[..., 1, k, n]
Value decompose_matmul(Value a, Value b, const Shape& result) {
  Shape left = a.shape();
  Shape right = b.shape();
  left.emplace_back(1);
  right.insert(right.end() - 2, 1);
  Shape both = left;
  both.back() = right.back();
  const Value products = expand(reshape(a, left), both) * expand(reshape(b, right), both);
  return reshape(apply(Op::kSum, {products}, axis_bit(std::ssize(both) - 2)), result);
}

}  // namespace

Graph decompose(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    const auto operand = [&](int k) { return builder.value(node.operands[k]); };
    switch (node.op) {
      case Op::kChecked: return operand(0);
      case Op::kCat: return decompose_cat(builder, node);
      case Op::kSigmoid: return 1 / (1 + apply(Op::kExp, {-operand(0)}));
      case Op::kSoftmax:
      case Op::kLogSoftmax: return decompose_softmax(operand(0), node);
      case Op::kMatmul:
        if (suits_tiled_matmul(node.type)) break;
        return decompose_matmul(operand(0), operand(1), node.type.shape);
      default: break;
    }
    return builder.add(std::move(node));
  });
}

}  // namespace weft
