// Graphs as text; docs/ir.md gives the grammar. `parse_graph(to_string(g))` prints the same as `g`.
#pragma once
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace weft {

std::string to_string(const Graph& graph);

/// One node's line, without a line break.
std::string node_text(const Graph& graph, NodeId id);
/// `%1, %4`
std::string names_text(const std::vector<NodeId>& ids);

/// Throws `Error`, with the line and column, on a mistake of syntax or type.
Graph parse_graph(std::string_view text);

}  // namespace weft
