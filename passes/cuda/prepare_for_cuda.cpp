#include "passes/cuda/prepare_for_cuda.h"

#include "ir/graph/builder.h"
#include "ir/routines/attention.h"
#include "ir/routines/matmul.h"
#include "passes/fusion/memory_source.h"
#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

// One thread makes this many writes in less time than the launches that would settle their order.
constexpr int64_t kMaxOrderedWrites = 32;

}  // namespace

Graph copy_strided_operands(const Graph& graph) {
  NodeId next = 0;
  return remove_dead_code(rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const Node& original = graph[next++];
    for (int k = 0; has_flag(node.op, kReadsStrided) && k < std::ssize(node.operands); ++k) {
      if (node.op != Op::kMatmul && (k == attention::kBias || k == attention::kScale)) continue;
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
