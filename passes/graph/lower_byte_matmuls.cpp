#include "passes/graph/lower_byte_matmuls.h"

#include <algorithm>

#include "ir/graph/builder.h"
#include "ir/layout.h"
#include "ir/routines/byte_matmul.h"

namespace weft {
namespace {

bool multiplies_bytes(const Graph& graph, const Node& node) {
  if (node.op != Op::kMatmul || node.type.dtype != kInt32 || node.type.shape.size() != 2)
    return false;
  return !node.type.shape[0].is(1) && !node.type.shape[1].is(1) &&
         std::ranges::all_of(node.operands, [&](NodeId id) {
           return graph[id].op == Op::kCast && graph[graph[id].operands[0]].type.dtype == kInt8 &&
                  graph[id].element_count() != 0;
         });
}

Value padded(Value matrix, const Shape& shape) {
  const Shape own = matrix.shape();
  if (own[0] == shape[0] && own[1] == shape[1]) return reshape(matrix, shape);
  return update(matrix.builder->constant({matrix.dtype(), shape}, 0), matrix,
                {own, {shape[1], 1}, 0});
}

}  // namespace

Graph lower_byte_matmuls(const Graph& graph) {
  const auto is_chosen = [&](const Node& node) { return multiplies_bytes(graph, node); };
  if (std::ranges::none_of(graph.nodes, is_chosen)) return graph;
  NodeId next = 0;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    if (!is_chosen(graph[next++])) return builder.add(std::move(node));
    const auto bytes = [&](int k) { return builder.value(builder[node.operands[k]].operands[0]); };
    const int64_t depth = round_up(pinned(bytes(1).shape()[0]), kBytesPerLane);
    const int64_t columns = round_up(pinned(node.type.shape[1]), kBytePanelWidth);
    const Value panels =
        view(padded(transpose(bytes(1)), {columns, depth}),
             {{columns / kBytePanelWidth, depth / kBytesPerLane, kBytePanelWidth, kBytesPerLane},
              {kBytePanelWidth * depth, kBytesPerLane, depth, 1},
              0});
    const Value product = apply(Op::kByteMatmul, {padded(bytes(0), {node.type.shape[0], depth}),
                                                  apply(Op::kPacked, {panels})});
    return view(product, {node.type.shape, {columns, 1}, 0});
  });
}

}  // namespace weft
