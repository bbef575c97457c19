#include "runtime/trace/walk.h"

namespace weft {

std::mutex evaluation_lock;

Walk::Walk(std::span<const NodeRef> roots) {
  visits.reserve(kUsualLength);
  operands.reserve(2 * kUsualLength);
  // A mark left by an earlier walk points at some other node, or at none, so marks need no
  // clearing.
  const auto is_visited = [&](const TraceNode* node) {
    return static_cast<size_t>(node->visit) < visits.size() && visits[node->visit].node == node;
  };
  const auto visit = [&](TraceNode* node) {
    const TraceNode::State state = node->state.load(std::memory_order_relaxed);
    meets_claimed_node |= state == TraceNode::State::kClaimed;
    node->visit = static_cast<int32_t>(visits.size());
    Visit& added = visits.emplace_back();
    added.node = node;
    added.first_operand = static_cast<int>(operands.size());
    added.operand_count = static_cast<int>(node->operands.size());
    added.op = state == TraceNode::State::kEvaluated ? Op::kInput : node->operation.op;
    for (const NodeRef& operand : node->operands) {
      operands.push_back(operand->visit);
      ++visits[operand->visit].uses;
    }
  };
  struct Frame {
    TraceNode* node;
    const NodeRef* next_operand;

    Frame(TraceNode* node, const NodeRef* next_operand) : node(node), next_operand(next_operand) {}
  };
  absl::InlinedVector<Frame, kUsualLength> waiting;
  for (const NodeRef& root : roots) {
    if (root->is_evaluated()) continue;
    TraceNode* node = root.get();
    const NodeRef* next = node->operands.data();
    for (bool done = is_visited(node); !done;) {
      const NodeRef* end = node->operands.data() + node->operands.size();
      while (next != end && is_visited(next->get())) ++next;
      if (next != end) {
        waiting.emplace_back(node, next + 1);
        node = next->get();
        next = node->operands.data();
        continue;
      }
      visit(node);
      done = waiting.empty();
      if (done) continue;
      node = waiting.back().node;
      next = waiting.back().next_operand;
      waiting.pop_back();
    }
    visits[root->visit].stored = true;
  }
}

void Walk::spread_to_readers(std::vector<bool>& flags) const {
  for (size_t k = 0; k < visits.size(); ++k) {
    for (const int operand : operands_of(visits[k])) flags[k] = flags[k] || flags[operand];
  }
}

std::vector<Provenance> Walk::provenance() const {
  std::vector<Provenance> all;
  all.reserve(visits.size());
  for (const Visit& visit : visits)
    all.push_back(
        {static_cast<int>(all.size()), visit.node->origin, visit.node->ends_op, visit.node->cause});
  return all;
}

}  // namespace weft
