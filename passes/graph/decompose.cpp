#include "passes/graph/decompose.h"

#include <algorithm>

#include "ir/graph/builder.h"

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

// For a batch of tiny matrices, starting on each would take longer than its multiply-adds.
constexpr int64_t kMinMultiplyAdds = 256;
// With fewer matrices, all their starts together take microseconds.
constexpr int64_t kMaxTinyMatrices = 64;

// An outer product has no sums, and fuses with what reads it.
bool suits_tiled_matmul(const Type& result, const Size& k) {
  const Size& m = result.shape[result.shape.size() - 2];
  const Size& n = result.shape.back();
  const Size each = m * n * k;
  const bool is_tiny = each.is_constant() && each.hint() < kMinMultiplyAdds &&
                       element_count(result.shape).hint() > (m * n).hint() * kMaxTinyMatrices;
  return isFloatingType(result.dtype) && !m.is(1) && !n.is(1) && !k.is(1) && !is_tiny;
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
  const Op sum = isFloatingType(a.dtype()) ? Op::kDot : Op::kSum;
  return reshape(apply(sum, {products}, axis_bit(std::ssize(both) - 2)), result);
}

// A small product with a long inner dim has too few tiles to share among threads. So that dim is
// cut into a batch, by its size alone, and the partial products are summed.
constexpr int64_t kMaxSmallProduct = int64_t{128} * 128;
constexpr int64_t kDepthOfPiece = 1024;
constexpr int64_t kMinDepthPieces = 4;
constexpr int64_t kMaxDepthPieces = 64;

Value cut_inner_dim(Value a, Value b, const Type& result) {
  const Size k = a.shape().back();
  const int64_t pieces = std::min(k.hint() / kDepthOfPiece, kMaxDepthPieces);
  if (result.shape.size() != 2 || !k.is_constant() || pieces < kMinDepthPieces ||
      element_count(result.shape).hint() > kMaxSmallProduct) {
    return {};
  }
  const Size& m = result.shape[0];
  const Size& n = result.shape[1];
  const auto partial_products = [&](int64_t count, int64_t depth, int64_t first) {
    const Value left = view(a, {{count, m, depth}, {depth, k, 1}, first});
    return apply(Op::kMatmul, {left, view(b, {{count, depth, n}, {n * depth, n, 1}, n * first})});
  };
  const int64_t depth = k.hint() / pieces;
  const int64_t rest = k.hint() % pieces;
  const Value sum = apply(Op::kSum, {partial_products(pieces, depth, 0)}, axis_bit(0));
  return reshape(rest == 0 ? sum : sum + partial_products(1, rest, pieces * depth), result.shape);
}

// Whether an earlier pass has made the operand for the tiled matmul.
bool is_laid_out(const GraphBuilder& builder, NodeId id) {
  while (builder[id].op == Op::kView) id = builder[id].operands[0];
  const Op op = builder[id].op;
  return op == Op::kPatches || op == Op::kPacked || op == Op::kUnpacked;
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
        if (std::ranges::any_of(node.operands, [&](NodeId id) { return is_laid_out(builder, id); }))
          break;
        if (!suits_tiled_matmul(node.type, operand(0).shape().back()))
          return decompose_matmul(operand(0), operand(1), node.type.shape);
        if (const Value sum = cut_inner_dim(operand(0), operand(1), node.type)) return sum;
        break;
      default: break;
    }
    return builder.add(std::move(node));
  });
}

}  // namespace weft
