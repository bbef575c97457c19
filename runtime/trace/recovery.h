// After a failure: finding the op at which eager code would have stopped, and undoing the thread's
// writes from there on. Each function gives how many writes it undid.
#pragma once
#include <absl/functional/function_ref.h>

#include <vector>

#include "runtime/trace/trace.h"

namespace weft {

/// For an error in data, which knows its op.
int undo_from_failure(const NodeRef& failed);

/// For a lack of memory. It allocates and frees the results of the pending ops in the order that
/// eager code would, touching none, and blames the first that does not fit. There may be none.
int undo_from_exhaustion(std::vector<NodeRef> roots);

/// For what has no one op to blame, such as a kernel that cannot be compiled. It undoes ever more
/// of the latest writes until `rest_runs`.
int undo_until(absl::FunctionRef<bool()> rest_runs);

}  // namespace weft
