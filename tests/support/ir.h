#pragma once
#include <gmock/gmock.h>

#include <ostream>

#include "ir/kernel/kernel.h"
#include "ir/text/graph_text.h"

namespace weft {

inline std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  return out << '\n' << to_string(graph);
}
inline std::ostream& operator<<(std::ostream& out, const Kernel& kernel) {
  return out << '\n' << to_string(kernel);
}

/// The graph is well formed and, names and spacing aside, is the one in `text`.
MATCHER_P(MatchesIr, text, text) {
  verify(arg);
  return to_string(arg) == to_string(parse_graph(text));
}

MATCHER_P(MatchesKernel, text, text) {
  verify(arg);
  return to_string(arg) == to_string(parse_kernel(text));
}

}  // namespace weft
