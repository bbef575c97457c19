#include "passes/graph/widen_halves.h"

#include "ir/graph/builder.h"

namespace weft {

Graph widen_halves(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (!does_arithmetic(node.op)) return builder.add(std::move(node));
    for (NodeId& operand : node.operands) {
      const Value value = builder.value(operand);
      operand = cast(value, widened(value.dtype())).id;
    }
    const ScalarType dtype = node.type.dtype;
    return cast(builder.add(std::move(node)), dtype);
  });
}

}  // namespace weft
