#pragma once
#include <optional>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/kernel/kernel.h"

namespace weft {

/// The positions that one kernel visits: a shape, some of whose dims are reduced. Neighbouring dims
/// of one kind are merged, so that spaces which differ by a reshape are equal. A *row* is the set
/// of positions that are reduced together.
class Space {
 public:
  Space() = default;
  Space(const Shape& shape, Axes reduced);
  /// The space of the kernel that computes `id`.
  static Space of(const Graph& graph, NodeId id);

  /// The space in which the work of both can be done, if there is one.
  std::optional<Space> join(const Space& other) const;

  /// Parallel loops, then serial ones.
  std::vector<Loop> loops() const;
  /// The current position and its row, counted in row-major order, in terms of `loops()`.
  Index position() const { return flat_index(true); }
  Index row() const { return flat_index(false); }

  Size count() const;
  Size row_count() const;
  bool reduces() const { return parallel_dims() != std::ssize(dims_); }

 private:
  int parallel_dims() const;
  Index flat_index(bool with_serial) const;

  std::vector<Loop> dims_;
};

}  // namespace weft
