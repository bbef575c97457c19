#include "passes/fusion/space.h"

#include <algorithm>

namespace weft {

Space::Space(const Shape& shape, Axes reduced) {
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim].is(1)) continue;
    const bool serial = has_axis(reduced, dim);
    if (!dims_.empty() && dims_.back().serial == serial) {
      dims_.back().extent = dims_.back().extent * shape[dim];
    } else {
      dims_.push_back({shape[dim], serial});
    }
  }
}

Space Space::of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const OpKind kind = kind_of(node.op);
  if (kind == OpKind::kScan) return {node.type.shape, node.axes};
  if (kind != OpKind::kReduce && kind != OpKind::kWrite) return {node.type.shape, 0};
  return {graph[node.operands.back()].type.shape, node.axes};
}

std::optional<Space> Space::join(const Space& other) const {
  if (other.reduces() && !reduces()) return other.join(*this);
  const auto same = [](const Loop& a, const Loop& b) {
    return a.serial == b.serial && identical(a.extent, b.extent);
  };
  const bool fits =
      other.reduces() ? std::ranges::equal(dims_, other.dims_, same)
                      : identical(other.count(), count()) || identical(other.count(), row_count());
  if (!fits) return std::nullopt;
  return *this;
}

std::vector<Loop> Space::loops() const {
  std::vector<Loop> loops = dims_;
  std::ranges::stable_sort(loops, {}, &Loop::serial);
  return loops;
}

int Space::parallel_dims() const {
  return static_cast<int>(std::ranges::count(dims_, false, &Loop::serial));
}

Index Space::flat_index(bool with_serial) const {
  int next_parallel = 0;
  int next_serial = parallel_dims();
  Index index;
  for (const Loop& dim : dims_) {
    if (dim.serial && !with_serial) continue;
    const int loop = dim.serial ? next_serial++ : next_parallel++;
    index = index * dim.extent + Index::loop(loop, dim.extent);
  }
  return index;
}

Size Space::count() const {
  Size count = 1;
  for (const Loop& dim : dims_) count = count * dim.extent;
  return count;
}

Size Space::row_count() const {
  Size count = 1;
  for (const Loop& dim : dims_) {
    if (!dim.serial) count = count * dim.extent;
  }
  return count;
}

}  // namespace weft
