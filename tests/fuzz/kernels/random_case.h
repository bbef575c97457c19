// Seeded graphs that are small, so that each is quick to compile, and odd: any dtype, any layout,
// sizes that leave tails, symbolic sizes, and several outputs.
#pragma once
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace weft::fuzz {

struct Case {
  /// Each of its approximate nodes is an output.
  Graph graph;
  std::vector<std::string> inputs;  ///< The bytes of each.
};

Case random_case(uint64_t seed);

/// Whether a kernel may round the node's value otherwise than the interpreter does.
bool is_approximate(const Node& node);

}  // namespace weft::fuzz
