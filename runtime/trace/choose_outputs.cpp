#include "runtime/trace/choose_outputs.h"

#include <algorithm>
#include <array>

namespace weft {
namespace {

// What one library call costs, or a chain of about ten polynomials.
constexpr int kCostWorthStoring = kLibraryCallCost;
// Twice is usual: once for a forward pass that was read, and once for its backward pass.
constexpr int kMaxTimesComputed = 2;

// What leaving a node pending would mean.
struct Deferral {
  bool alive = false;  // Something outside the walk refers to it.
  bool kept = false;   // It can still be reached after the evaluation.
  int cost = 0;        // Of its longest chain.
  int64_t pinned_bytes = 0;
};

constexpr auto kRecomputeCosts = [] {
  std::array<int, kOpTable.size()> costs{};
  for (const OpDef& def : kOpTable) {
    const bool is_heavy = def.kind == OpKind::kReduce || def.kind == OpKind::kScan ||
                          is_routine(def.op) || def.kind == OpKind::kWrite ||
                          def.kind == OpKind::kGather || def.kind == OpKind::kConvolution;
    costs[static_cast<size_t>(def.op)] = is_heavy ? kCostWorthStoring : def.cost;
  }
  return costs;
}();

int recompute_cost(const Walk::Visit& visit) {
  const bool recurs = visit.node->times_computed >= kMaxTimesComputed &&
                      kind_of(visit.op) != OpKind::kSource && visit.op != Op::kView &&
                      visit.op != Op::kDequantize;
  return recurs ? kCostWorthStoring : kRecomputeCosts[static_cast<size_t>(visit.op)];
}

// A view is never stored unasked; whether its source should be is the question instead.
// The runtime reads each check's witness once the plan has run.
// Gives whether any live node could stay pending.
bool find_live_nodes(Walk& walk, std::span<Deferral> deferrals) {
  bool has_choice = false;
  for (size_t k = walk.visits.size(); k-- > 0;) {
    const Walk::Visit& visit = walk.visits[k];
    // The op that was lent the memory has one more reference, which it will not read.
    const bool is_offered = visit.is_input() && visit.node->buffer->is_offered();
    deferrals[k].alive |= visit.node->use_count() > visit.uses + int{is_offered};
    has_choice |= deferrals[k].alive && !visit.stored && !visit.is_input();
    if (visit.op == Op::kView && deferrals[k].alive && !visit.stored) {
      deferrals[walk.operands_of(visit)[0]].alive = true;
    } else if (visit.op == Op::kChecked) {
      Walk::Visit& witness = walk.visits[walk.operands_of(visit)[1]];
      witness.stored = !witness.is_input();
    }
  }
  return has_choice;
}

void store_costly_nodes(Walk& walk, std::span<Deferral> deferrals) {
  for (size_t k = 0; k < deferrals.size(); ++k) {
    Walk::Visit& visit = walk.visits[k];
    if (visit.is_input()) {
      if (!deferrals[k].alive) deferrals[k].pinned_bytes = visit.node->bytes();
      continue;
    }
    int cost = 0;
    int64_t pinned = 0;
    for (const int operand : walk.operands_of(visit)) {
      cost = std::max(cost, deferrals[operand].cost);
      pinned = std::max(pinned, deferrals[operand].pinned_bytes);
    }
    cost += recompute_cost(visit);
    if (deferrals[k].alive && !visit.stored && visit.op != Op::kView && !gives_tuple(visit.op)) {
      visit.stored = cost >= kCostWorthStoring || (pinned > 0 && 2 * pinned >= visit.node->bytes());
      visit.is_saved = visit.stored && visit.node->holders == 0 && visit.op != Op::kChecked;
    }
    if (visit.stored) continue;
    deferrals[k].cost = cost;
    deferrals[k].pinned_bytes = pinned;
  }
}

void donate_unreachable_inputs(Walk& walk, std::span<Deferral> deferrals) {
  for (size_t k = walk.visits.size(); k-- > 0;) {
    Walk::Visit& visit = walk.visits[k];
    const bool kept = deferrals[k].alive || deferrals[k].kept;
    // With a second result, that one might end up in the host's memory.
    visit.donated = visit.is_input() && !kept && visit.node->buffer->use_count() == 1 &&
                    (visit.node->buffer->is_own() ||
                     (visit.node->buffer->is_offered() &&
                      std::ranges::count(walk.visits, true, &Walk::Visit::stored) == 1));
    if (!kept || visit.stored) continue;
    for (const int operand : walk.operands_of(visit)) deferrals[operand].kept = true;
  }
}

}  // namespace

void choose_outputs(Walk& walk) {
  absl::InlinedVector<Deferral, Walk::kUsualLength> deferrals(walk.visits.size());
  if (find_live_nodes(walk, deferrals)) store_costly_nodes(walk, deferrals);
  donate_unreachable_inputs(walk, deferrals);
}

}  // namespace weft
