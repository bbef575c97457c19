// Graphs as text; docs/ir.md gives the grammar. `parse_graph(to_string(g))` prints the same as `g`.
#pragma once
#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace weft {

/// Text of this and of every earlier version must always parse.
inline constexpr int kTextVersion = 1;
inline constexpr int kMaxTextNodes = 1'000'000;

std::string to_string(const Graph& graph);

/// One node's line, without a line break.
std::string node_text(const Graph& graph, NodeId id);
/// Likewise, without its origin.
std::string bare_node_text(const Graph& graph, NodeId id);
/// `%1, %4`
std::string names_text(const std::vector<NodeId>& ids);

/// Throws `Error` on a mistake of syntax or type, as `TextReader` does.
Graph parse_graph(std::string_view text, std::string_view file = "text");

}  // namespace weft
