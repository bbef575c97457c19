#include "runtime/walk.h"

namespace weft {
namespace {

// Enough for most evaluations, so that the lists seldom grow.
constexpr size_t kUsualLength = 32;

}  // namespace

Walk::Walk(std::span<const NodeRef> roots) {
  visits.reserve(kUsualLength);
  operands.reserve(kUsualLength);
  // A mark left by an earlier walk points at some other node, or at none, so marks need no
  // clearing.
  const auto is_visited = [&](const TraceNode* node) {
    return static_cast<size_t>(node->visit) < visits.size() && visits[node->visit].node == node;
  };
  struct Frame {
    TraceNode* node;
    size_t next_operand;
  };
  absl::InlinedVector<Frame, kUsualLength> stack;
  for (const NodeRef& root : roots) {
    if (root->is_evaluated()) continue;
    if (!is_visited(root.get())) stack.push_back({root.get(), 0});
    while (!stack.empty()) {
      TraceNode* node = stack.back().node;
      if (const size_t next = stack.back().next_operand++; next < node->operands.size()) {
        TraceNode* operand = node->operands[next].get();
        if (!is_visited(operand)) stack.push_back({operand, 0});
        continue;
      }
      stack.pop_back();
      meets_claimed_node |= node->state == TraceNode::State::kClaimed;
      node->visit = static_cast<int32_t>(visits.size());
      visits.push_back({.node = node,
                        .first_operand = static_cast<int>(operands.size()),
                        .operand_count = static_cast<int>(node->operands.size()),
                        .is_input = node->is_evaluated()});
      for (const NodeRef& operand : node->operands) {
        operands.push_back(operand->visit);
        ++visits[operand->visit].uses;
      }
    }
    visits[root->visit].stored = true;
  }
}

}  // namespace weft
