// Evaluating together with the thread's pending writes, so that a failure loses nothing.
#pragma once
#include <vector>

#include "runtime/trace/trace.h"

namespace weft {

/// Evaluates the roots and the due writes that came before `limit`, and commits those. Any check of
/// data that comes before a write, due or not, runs first, in a plan of its own. Upon any failure
/// it undoes the writes from the failing op on, and throws. `why` is as for `evaluate_nodes`.
void evaluate_and_commit(const std::vector<NodeRef>& roots, const char* why,
                         Moment limit = kEndOfTime);

/// Runs only the checks of data that the values wait on, and fails likewise.
void run_checks_of(const std::vector<NodeRef>& values, const char* why);

}  // namespace weft
