#include "runtime/choose_outputs.h"

#include <algorithm>

namespace weft {
namespace {

// What one library call costs, or a chain of about ten polynomials.
constexpr int kCostWorthStoring = kLibraryCallCost;
// Twice is usual: once for a forward pass that was read, and once for its backward pass.
constexpr int kMaxTimesComputed = 2;

// What leaving a node pending would mean.
struct Burden {
  bool alive = false;  // Something outside the walk refers to it.
  bool kept = false;   // It can still be reached after the evaluation.
  int cost = 0;        // Of its longest chain.
  int64_t pinned_bytes = 0;
};

int recompute_cost(const TraceNode& node) {
  const Op op = node.operation.op;
  const OpKind kind = kind_of(op);
  const bool only_addresses = kind == OpKind::kSource || op == Op::kView;
  const bool is_heavy = kind == OpKind::kReduce || kind == OpKind::kScan || is_routine(op) ||
                        kind == OpKind::kWrite || kind == OpKind::kGather;
  if (is_heavy || (!only_addresses && node.times_computed >= kMaxTimesComputed)) {
    return kCostWorthStoring;
  }
  return op_def(op).cost;
}

// A view is never stored unasked; whether its source should be is the question instead.
void find_live_nodes(const Walk& walk, std::vector<Burden>& burdens) {
  for (size_t k = walk.visits.size(); k-- > 0;) {
    const Walk::Visit& visit = walk.visits[k];
    burdens[k].alive |= visit.node->use_count() > visit.uses;
    if (burdens[k].alive && !visit.stored && !visit.is_input &&
        visit.node->operation.op == Op::kView) {
      burdens[walk.operands_of(visit)[0]].alive = true;
    }
  }
}

void store_burdensome_nodes(Walk& walk, std::vector<Burden>& burdens) {
  for (size_t k = 0; k < walk.visits.size(); ++k) {
    Walk::Visit& visit = walk.visits[k];
    Burden& burden = burdens[k];
    const TraceNode& node = *visit.node;
    if (visit.is_input) {
      if (!burden.alive) burden.pinned_bytes = node.bytes();
      continue;
    }
    for (const int operand : walk.operands_of(visit)) {
      if (walk.visits[operand].stored) continue;
      burden.cost = std::max(burden.cost, burdens[operand].cost);
      burden.pinned_bytes = std::max(burden.pinned_bytes, burdens[operand].pinned_bytes);
    }
    burden.cost += recompute_cost(node);
    if (burden.alive && node.operation.op != Op::kView) {
      visit.stored |= burden.cost >= kCostWorthStoring ||
                      (burden.pinned_bytes > 0 && 2 * burden.pinned_bytes >= node.bytes());
    }
  }
}

void donate_unreachable_inputs(Walk& walk, std::vector<Burden>& burdens) {
  for (size_t k = walk.visits.size(); k-- > 0;) {
    Walk::Visit& visit = walk.visits[k];
    const bool kept = burdens[k].alive || burdens[k].kept;
    visit.donated = visit.is_input && !kept && visit.node->buffer->use_count() == 1;
    if (!kept || visit.stored) continue;
    for (const int operand : walk.operands_of(visit)) burdens[operand].kept = true;
  }
}

}  // namespace

void choose_outputs(Walk& walk) {
  // The runtime reads each check's witness once the plan has run.
  for (const Walk::Visit& visit : walk.visits) {
    if (visit.is_input || visit.node->operation.op != Op::kChecked) continue;
    Walk::Visit& witness = walk.visits[walk.operands_of(visit)[1]];
    witness.stored = !witness.is_input;
  }
  std::vector<Burden> burdens(walk.visits.size());
  find_live_nodes(walk, burdens);
  store_burdensome_nodes(walk, burdens);
  donate_unreachable_inputs(walk, burdens);
}

}  // namespace weft
