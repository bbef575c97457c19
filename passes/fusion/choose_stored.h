#pragma once
#include <vector>

#include "ir/graph/graph.h"

namespace weft {

/// Decides which nodes are computed once, as members of a group; every other node is computed again
/// inside each of its readers. A stored node whose readers all join its group never reaches memory,
/// so storing too many costs little, while storing too few repeats work.
std::vector<bool> choose_stored(const Graph& graph);

/// One of `reader`'s operands or, for a matmul, what lies under one that it can make itself: the
/// images of patches, or two halves that are widened.
NodeId operand_as_read(const Graph& graph, const Node& reader, int position);

/// The node whose memory a routine reads, or a write starts from, for one of `reader`'s operands.
/// A reshape changes nothing in memory, and some routines follow a view's strides themselves.
NodeId memory_source(const Graph& graph, const Node& reader, int position);

/// The node whose memory a write starts from, unless that holds nothing yet.
std::optional<NodeId> initial_value(const Graph& graph, const Node& node);

/// All that a kernel reads is in memory at once. So a long sum of large temporaries is taken about
/// this many at a time, which costs one more pass for each such run.
inline constexpr int kMaxLargeTemporaries = 8;
bool is_large_temporary(const Node& node);

}  // namespace weft
