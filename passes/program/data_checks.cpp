#include "passes/program/data_checks.h"

#include <algorithm>

namespace weft {

std::vector<DataCheck> expose_data_checks(Graph& graph) {
  std::vector<DataCheck> checks;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kChecked) continue;
    const auto place = std::ranges::find(graph.outputs, node.operands[1]) - graph.outputs.begin();
    if (place == std::ssize(graph.outputs)) graph.outputs.push_back(node.operands[1]);
    const auto& [complaint, blamed_op, limit] = node.check;
    checks.push_back({static_cast<int>(place), fmt::format("{}: {}", blamed_op, complaint->message),
                      limit, complaint->kind});
  }
  return checks;
}

}  // namespace weft
