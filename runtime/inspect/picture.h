// Graphs as pictures, by Graphviz.
#pragma once
#include "runtime/inspect/explanation.h"

namespace weft {

/// Past this many drawn nodes a layout takes seconds, and is too large to read.
inline constexpr int kMaxDrawnNodes = 300;

/// Numbers, reshapes and broadcasts are left out of every picture.
int drawn_nodes(const Graph& graph);

/// DOT for a graph, with those of its nodes marked that are `removed_copies` of the recorded one.
std::string graph_dot(const Graph& graph, const Explanation& explanation);
/// DOT with a coloured group for each kernel or, for a large graph, a box. Each has the class `k`
/// and the id `kernel-N`.
std::string kernels_dot(const Explanation& explanation);
std::string kernel_colour(size_t number);

/// The SVG of each. Throws `Error`, saying what to install, if there is no `dot` on the path.
std::vector<std::string> lay_out(const std::vector<std::string>& graphs);

}  // namespace weft
