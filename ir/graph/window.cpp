#include "ir/graph/window.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace weft {
namespace {

// Drops dims of size 1 and merges neighbours that step evenly, so `locate` divides least.
Window collapse(const Window& window) {
  Window result{{}, {}, window.offset};
  for (size_t dim = 0; dim < window.sizes.size(); ++dim) {
    const Size& size = window.sizes[dim];
    const Size& stride = window.strides[dim];
    if (size.is(1)) continue;
    if (!result.sizes.empty() && identical(result.strides.back(), size * stride)) {
      result.sizes.back() = result.sizes.back() * size;
      result.strides.back() = stride;
    } else {
      result.sizes.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

Index locate_coordinates(const Window& window, const std::vector<Index>& coordinates) {
  Index place(window.offset);
  for (size_t dim = 0; dim < coordinates.size(); ++dim) {
    place = place + coordinates[dim] * window.strides[dim];
  }
  return place;
}

}  // namespace

Window Window::dense(const Shape& sizes) {
  Shape strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim > 1; --dim) {
    strides[dim - 2] = strides[dim - 1] * sizes[dim - 1];
  }
  return {sizes, std::move(strides), 0};
}

Window Window::permuted(const Shape& source, const std::vector<int>& order) {
  const Window whole = dense(source);
  Window result;
  for (const int dim : order) {
    result.sizes.push_back(source[dim]);
    result.strides.push_back(whole.strides[dim]);
  }
  return result;
}

Window Window::expanded(const Shape& source, const Shape& sizes) {
  const Window whole = dense(source);
  Window result{sizes, Shape(sizes.size(), 0), 0};
  const size_t added = sizes.size() - source.size();
  for (size_t dim = 0; dim < source.size(); ++dim) {
    if (!source[dim].is(1)) result.strides[added + dim] = whole.strides[dim];
  }
  return result;
}

Window Window::narrowed(const Shape& source, int dim, const Size& start, const Size& length) {
  Window result = dense(source);
  result.sizes[dim] = length;
  result.offset = start * result.strides[dim];
  return result;
}

Window Window::flipped(int dim) const {
  Window result = *this;
  result.offset = offset + (sizes[dim] - 1) * strides[dim];
  result.strides[dim] = 0 - strides[dim];
  return result;
}

Index Window::locate(const Index& position) const {
  const Window simplest = collapse(*this);
  return locate_coordinates(simplest, unflatten(position, simplest.sizes));
}

std::optional<Window> Window::through(const Window& inner) const {
  const int rank = static_cast<int>(sizes.size());
  std::vector<Index> coordinates;
  coordinates.reserve(rank);
  for (int dim = 0; dim < rank; ++dim) coordinates.push_back(Index::loop(dim, sizes[dim]));
  const Index place = inner.locate(locate_coordinates(*this, coordinates));
  for (const Index::Term& term : place.terms()) {
    if (term.atom.kind != Atom::Kind::kLoop) return std::nullopt;
  }
  Window result{sizes, {}, place.offset()};
  for (int dim = 0; dim < rank; ++dim) result.strides.push_back(place.stride_of(dim));
  return result;
}

std::vector<int> Window::memory_order() const {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int dim) { return strides[dim].hint(); });
  return order;
}

// Each dim must step past all that the narrower ones reach.
bool Window::may_overlap() const {
  const std::vector<int> order = memory_order();
  Size reach = 0;
  for (const int dim : order | std::views::reverse) {
    if (sizes[dim].is(1)) continue;
    if (strides[dim] <= reach) return true;
    reach = reach + (sizes[dim] - 1) * strides[dim];
  }
  return false;
}

bool Window::is_reshape_of(const Shape& source) const {
  const Window simplest = collapse(*this);
  const bool in_order = simplest.strides.empty() || identical(simplest.strides, Shape{1});
  return in_order && offset.is(0) && identical(element_count(sizes), element_count(source));
}

// Each dim in turn gives the parts before and after the box, within the box's outer dims.
std::optional<std::vector<Window>> complement(const Window& window, const Size& count) {
  Window box{{}, {}, window.offset};
  for (const int dim : window.memory_order()) {
    box.sizes.push_back(window.sizes[dim]);
    box.strides.push_back(window.strides[dim]);
  }
  box = collapse(box);
  if (box.strides.empty() || !box.strides.back().is(1)) {
    box.sizes.emplace_back(1);
    box.strides.emplace_back(1);
  }
  if (!count.is_constant() || !box.offset.is_constant()) return std::nullopt;
  std::vector<Window> parts;
  Window outer;
  int64_t span = count.hint();
  for (size_t dim = 0; dim < box.sizes.size(); ++dim) {
    const int64_t stride = box.strides[dim].hint();
    if (!box.sizes[dim].is_constant() || !box.strides[dim].is_constant() || stride <= 0 ||
        span % stride != 0) {
      return std::nullopt;
    }
    const int64_t begin = box.offset.hint() % span / stride * stride;
    const int64_t end = begin + box.sizes[dim].hint() * stride;
    if (end > span) return std::nullopt;
    for (const auto& [from, to] : {std::pair{int64_t{0}, begin}, {end, span}}) {
      if (from == to) continue;
      Window& part = parts.emplace_back(outer);
      part.sizes.emplace_back(to - from);
      part.strides.emplace_back(1);
      part.offset = part.offset + from;
    }
    outer.sizes.push_back(box.sizes[dim]);
    outer.strides.emplace_back(stride);
    outer.offset = outer.offset + begin;
    span = stride;
  }
  return parts;
}

bool are_side_by_side(const Window& a, const Window& b) {
  if (!identical(a, Window{b.sizes, b.strides, a.offset})) return false;
  Window both = a;
  both.sizes.emplace_back(2);
  both.strides.push_back(a.offset.hint() < b.offset.hint() ? b.offset - a.offset
                                                           : a.offset - b.offset);
  return !both.may_overlap();
}

bool identical(const Window& a, const Window& b) {
  if (!identical(a.sizes, b.sizes) || !identical(a.offset, b.offset)) return false;
  for (size_t dim = 0; dim < a.sizes.size(); ++dim) {
    if (!a.sizes[dim].is(1) && !identical(a.strides[dim], b.strides[dim])) return false;
  }
  return true;
}

}  // namespace weft
