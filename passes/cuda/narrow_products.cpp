#include "passes/cuda/narrow_products.h"

#include <ranges>

#include "ir/graph/builder.h"

namespace weft {
namespace {

// What lies under an operand's views and its cast.
struct Source {
  Value value;
  std::vector<Window> views;  // From the last to the first.
};

Source source_of(GraphBuilder& builder, NodeId id) {
  std::vector<Window> views;
  for (; kind_of(builder[id].op) == OpKind::kLayout; id = builder[id].operands[0]) {
    if (builder[id].op == Op::kView) views.push_back(builder[id].window);
  }
  return {builder.value(builder[id].op == Op::kCast ? builder[id].operands[0] : id),
          std::move(views)};
}

}  // namespace

Graph narrow_products(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (node.op != Op::kMatmul || node.type.dtype != kFloat32) return builder.add(std::move(node));
    const std::array sources{source_of(builder, node.operands[0]),
                             source_of(builder, node.operands[1])};
    const ScalarType dtype = sources[0].value.dtype();
    if (!isReducedFloatingType(dtype) || sources[1].value.dtype() != dtype)
      return builder.add(std::move(node));
    for (size_t k = 0; k < sources.size(); ++k) {
      Value halves = sources[k].value;
      for (const Window& window : sources[k].views | std::views::reverse)
        halves = view(halves, window);
      node.operands[k] = cast(halves, kFloat32).id;
    }
    return builder.add(std::move(node));
  });
}

}  // namespace weft
