// A thread's recorded work, and when it runs without being asked for.
//
// A loop that never reads a value must still run in bounded memory, and should repeat its plans. So
// the trace is cut where the program's structure repeats: on entering `backward()`, or at the same
// sequence of ops as the cut before.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "runtime/evaluate.h"
#include "weft/runtime.h"

namespace weft {

/// Evaluates the roots together with the thread's pending writes. `why` is as for `evaluate_nodes`.
void evaluate(std::vector<NodeRef> roots, const char* why);

/// What the roots wait on, without the pending writes that they do not need.
std::vector<PendingGraph> graphs_of(std::span<const NodeRef> roots);

/// Has the thread's next evaluation compute `value`, if some storage then still holds it.
void note_pending_write(NodeRef value);

/// Call with the result of each public op. It is evaluated if the mode says so or a cut is due.
void finish_op(const NodeRef& result);

/// Evaluates a value that waits on too many nodes. A backward pass, which has no other cuts, calls
/// it.
void cut_if_too_large(const NodeRef& value);

/// Call on entering a backward pass, with the values of the leaves that it reaches. If the work of
/// an earlier pass is still waiting, they and the pending writes are evaluated: one training step.
void begin_backward_pass(std::vector<NodeRef> leaves);

}  // namespace weft
