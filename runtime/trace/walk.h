#pragma once
#include <mutex>
#include <span>
#include <vector>

#include "runtime/trace/trace.h"

namespace weft {

/// Guards the operands of every pending node, which evaluating it drops.
extern std::mutex evaluation_lock;

/// The part of the trace that some roots wait on, with operands before their readers. It stops at
/// evaluated nodes, its *inputs*. Its node pointers are valid only under the evaluation lock.
struct Walk {
  struct Visit {
    TraceNode* node;
    int first_operand;
    int operand_count;
    int uses = 0;         ///< By other nodes of the walk, and by any `Releases`.
    Op op;                ///< The node's, or `input` if it is evaluated.
    bool stored = false;  ///< Becomes evaluated. The roots are; see `choose_outputs` for the rest.
    bool is_saved = false;  ///< Stored only for a backward pass, which takes it in any order.
    bool donated = false;   ///< An input whose memory nothing will read again.
    bool steady = false;    ///< An input that is a weight, and has been the same for a while.

    bool is_input() const { return op == Op::kInput; }
  };

  /// Enough for most evaluations, so that their lists seldom grow.
  static constexpr size_t kUsualLength = 256;

  /// Roots that are already evaluated are left out.
  explicit Walk(std::span<const NodeRef> roots);

  std::span<const int> operands_of(const Visit& visit) const {
    return std::span(operands).subspan(visit.first_operand, visit.operand_count);
  }

  /// Null if the node is, or is not in the walk. It holds until another walk is made.
  Visit* find(const NodeRef& node) {
    const bool is_in = node && static_cast<size_t>(node->visit) < visits.size() &&
                       visits[node->visit].node == node.get();
    return is_in ? &visits[node->visit] : nullptr;
  }

  /// Given a flag for each visit, sets those of all that depend on a flagged one.
  void spread_to_readers(std::vector<bool>& flags) const;

  /// Of each visit.
  std::vector<Provenance> provenance() const;

  std::vector<Visit> visits;
  std::vector<int> operands;
  /// Whether another thread is computing one of the nodes.
  bool meets_claimed_node = false;
};

}  // namespace weft
