// Which memory a routine or a write reads for an operand.
#pragma once
#include <optional>

#include "ir/graph/graph.h"

namespace weft {

/// The `patches` that a matmul's operand is, or is the transpose of; else null.
const Node* patches_under(const Graph& graph, NodeId operand);

/// One of `reader`'s operands or, for a matmul, what lies under one that it can make itself: the
/// images of patches, a view of panels, or two halves that are widened.
NodeId operand_as_read(const Graph& graph, const Node& reader, int position);

/// The node whose memory a routine reads, or a write starts from, for one of `reader`'s operands.
/// A reshape changes nothing in memory, and some routines follow a view's strides themselves.
NodeId memory_source(const Graph& graph, const Node& reader, int position);

/// The node whose memory a write starts from, unless that holds nothing yet.
std::optional<NodeId> initial_value(const Graph& graph, const Node& node);

}  // namespace weft
