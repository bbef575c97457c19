#include "passes/graph/merge_duplicates.h"

#include <map>

#include "ir/graph/builder.h"

namespace weft {
namespace {

// Nodes that agree on this differ at most in their sizes.
using Outline =
    std::tuple<Op, ScalarType, std::vector<NodeId>, Axes, uint64_t, int64_t, unsigned, int>;

Outline outline_of(const Node& node) {
  return {node.op,           node.type.dtype,           node.operands,     node.axes,
          node.literal.bits, node.window.offset.hint(), node.options.bits, node.result.value};
}

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  std::map<Outline, std::vector<NodeId>> seen;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    if (is_parameter(node) || node.op == Op::kEmpty || node.op == Op::kUnpacked)
      return builder.add(std::move(node));
    std::vector<NodeId>& candidates = seen[outline_of(node)];
    for (const NodeId candidate : candidates) {
      if (identical(builder[candidate].type.shape, node.type.shape) &&
          identical(builder[candidate].window, node.window) &&
          identical(to_numbers(builder[candidate].conv_dims), to_numbers(node.conv_dims))) {
        return builder.value(candidate);
      }
    }
    const Value added = builder.add(std::move(node));
    candidates.push_back(added.id);
    return added;
  });
}

}  // namespace weft
