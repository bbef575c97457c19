// Which values are *unpacked*: floats that cheap ops compute from far fewer bytes, as a quantised
// weight is from its codes and scales.
#pragma once
#include "ir/graph/graph.h"

namespace weft {

/// The most pieces of a `cat` that unpacks: as many as the bits of a byte.
inline constexpr int64_t kMaxPieces = 8;

struct Unpacking {
  /// The most bytes that it reads from any one place.
  int64_t bytes = 0;
  int cost = 0;
  /// Whether it converts from a narrower dtype, or looks up in a table.
  bool widens = false;
  bool reads_integers = false;
  /// Whether it takes integers apart, and whether it has a float for each block of its rows.
  bool shifts = false, has_scales = false;

  bool has_blocks() const { return shifts || has_scales; }
};

/// For each node.
std::vector<Unpacking> find_unpacking(const Graph& graph);

/// Whether computing the node again and again beats storing it with `width` bytes an element.
bool is_unpacked(const Node& node, const Unpacking& unpacking, int64_t width);

/// Marks the nodes that go into computing those that are marked, down to what they read.
void mark_unpacking_steps(const Graph& graph, std::vector<bool>& marked);

/// Whether the node computes its elements from its operands', with no pass over memory of its own.
bool is_unpacking_step(const Graph& graph, const Node& node);

}  // namespace weft
