// A thread's recorded work, and when it runs without being asked for.
//
// A loop that never reads a value must still run in bounded memory, and should repeat its plans. So
// the trace is cut where the program's structure repeats: on entering `backward()`, or at the same
// sequence of ops as the cut before.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "runtime/trace/evaluate.h"
#include "runtime/trace/storage.h"
#include "weft/runtime.h"

namespace weft {

/// Evaluates the roots together with the thread's pending writes, as commit.h says. None is an
/// example (examples.h).
void evaluate(const std::vector<NodeRef>& roots, const char* why);

/// What the roots wait on, without the pending writes that they do not need.
std::vector<PendingGraph> graphs_of(std::span<const NodeRef> roots);

/// Whether the thread has recorded anything since its last evaluation that could yet fail.
bool has_pending_ops();

/// Makes all that `record` does happen at one moment, so that a failure undoes all of its writes or
/// none; so does an exception from `record` itself. Only the hard bounds cut within it.
void run_as_one_op(absl::FunctionRef<void()> record);

/// Call with the result of each public op. It is evaluated if the mode says so or a cut is due.
void finish_op(StorageImpl& storage);

/// Call before that with a value and its tangents. Were one cut alone, the others would keep all
/// that it was computed from.
void cut_together_if_due(const std::vector<NodeRef>& values);

/// Evaluates a value that waits on too many nodes. A backward pass, which has no other cuts, calls
/// it.
void cut_if_too_large(const NodeRef& value);

/// Call on entering a backward pass, with the values of the leaves that it reaches. It runs the
/// checks of data that the outputs wait on, so that a bad batch raises here, before any gradient
/// has taken it up. If the work of an earlier pass is still waiting, the leaves and that step's
/// writes are evaluated: one training step.
void begin_backward_pass(const std::vector<NodeRef>& leaves, const std::vector<NodeRef>& outputs);

}  // namespace weft
