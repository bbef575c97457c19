#pragma once
#include <span>
#include <vector>

#include "runtime/trace.h"

namespace weft {

/// The part of the trace that some roots wait on, with operands before their readers. It stops at
/// evaluated nodes, its *inputs*. Its node pointers are valid only under the evaluation lock.
struct Walk {
  struct Visit {
    TraceNode* node;
    int first_operand;
    int operand_count;
    int uses = 0;          ///< By other nodes of the walk.
    Op op;                 ///< The node's, or `input` if it is evaluated.
    bool stored = false;   ///< Becomes evaluated. The roots are; see `choose_outputs` for the rest.
    bool donated = false;  ///< An input whose memory nothing will read again.

    bool is_input() const { return op == Op::kInput; }
  };

  /// Enough for most evaluations, so that their lists seldom grow.
  static constexpr size_t kUsualLength = 256;

  /// Roots that are already evaluated are left out.
  explicit Walk(std::span<const NodeRef> roots);

  std::span<const int> operands_of(const Visit& visit) const {
    return std::span(operands).subspan(visit.first_operand, visit.operand_count);
  }

  /// Of each visit.
  std::vector<Provenance> provenance() const;

  std::vector<Visit> visits;
  std::vector<int> operands;
  /// Whether another thread is computing one of the nodes.
  bool meets_claimed_node = false;
};

}  // namespace weft
