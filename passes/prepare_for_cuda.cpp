#include "passes/prepare_for_cuda.h"

#include "ir/builder.h"
#include "passes/fusion/choose_stored.h"
#include "passes/remove_dead_code.h"

namespace weft {
namespace {

constexpr int64_t kMaxOrderedWrites = 32;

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

Graph copy_strided_operands(const Graph& graph) {
  NodeId next = 0;
  return remove_dead_code(rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const Node& original = graph[next++];
    for (int k = 0; node.op == Op::kMatmul && k < 2; ++k) {
      const NodeId read = operand_as_read(graph, original, k);
      const Window& window = graph[read].window;
      if (graph[read].op != Op::kView || as_blas_matrix(window.sizes, window.strides)) continue;
      const NodeId given = node.operands[k];
      const Value source =
          builder.value(read == original.operands[k] ? given : builder[given].operands[0]);
      node.operands[k] = cast(apply(Op::kContiguous, {source}), node.type.dtype).id;
    }
    return builder.add(std::move(node));
  }));
}

bool is_short_scatter(const Size& length) {
  return length.is_constant() && length.hint() <= kMaxOrderedWrites;
}

Graph settle_scatters(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (node.op != Op::kScatter) return builder.add(std::move(node));
    const Value index = builder.value(node.operands[1]);
    const Shape shape = index.shape();
    if (is_short_scatter(shape[node.dim()])) return builder.add(std::move(node));
    Window along{shape, Shape(shape.size(), 0)};
    along.strides[node.dim()] = 1;
    const Value turns = view(builder.source(Op::kIota, {kInt64, {shape[node.dim()]}}), along);
    const Value last_turns = apply(
        Op::kScatterMax, {builder.constant({kInt64, node.type.shape}, 0), index, turns}, node.axes);
    const Value winners = apply(Op::kGather, {last_turns, index}, node.axes);
    node.operands[2] = apply(Op::kGather, {builder.value(node.operands[2]), winners}, node.axes).id;
    return builder.add(std::move(node));
  });
}

}  // namespace weft
