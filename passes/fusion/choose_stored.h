#pragma once
#include <vector>

#include "ir/graph/graph.h"

namespace weft {

/// Decides which nodes are computed once, as members of a group; every other node is computed again
/// inside each of its readers. A stored node whose readers all join its group never reaches memory,
/// so storing too many costs little, while storing too few repeats work.
std::vector<bool> choose_stored(const Graph& graph);

/// All that a kernel reads is in memory at once. So a long sum of large temporaries is taken about
/// this many at a time, which costs one more pass for each such run.
inline constexpr int kMaxLargeTemporaries = 8;
bool is_large_temporary(const Node& node);

}  // namespace weft
