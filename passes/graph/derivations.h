#pragma once
#include <string>

#include "ir/graph/graph.h"

namespace weft {

/// How a form that is worth keeping, such as a weight's panels, is computed from one input.
struct Derivation {
  int input = 0;
  Graph graph;      ///< With one input, one output and constant sizes.
  std::string key;  ///< Its text, which is the same wherever the same form is wanted.
};

/// Replaces each `packed` value that depends only on a steady input by a new input, after all the
/// others, and gives their derivations in that order. Takes an optimised graph.
std::vector<Derivation> split_off_derivations(Graph& graph);

}  // namespace weft
