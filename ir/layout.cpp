#include "ir/layout.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "ir/dtype.h"

namespace weft {

Layout Layout::contiguous(IntArrayRef sizes) {
  Layout layout{to_dims(sizes), Dims(sizes.size(), 1)};
  for (size_t dim = sizes.size(); dim > 1; --dim) {
    layout.strides[dim - 2] = layout.strides[dim - 1] * std::max<int64_t>(sizes[dim - 1], 1);
  }
  return layout;
}

Layout Layout::in_order(IntArrayRef sizes, IntArrayRef order) {
  Layout layout{to_dims(sizes), Dims(sizes.size())};
  int64_t stride = 1;
  for (size_t k = order.size(); k-- > 0;) {
    layout.strides[order[k]] = stride;
    stride *= std::max<int64_t>(sizes[order[k]], 1);
  }
  return layout;
}

int64_t Layout::end() const {
  if (numel() == 0) return offset;
  int64_t last = offset;
  for (int64_t dim = 0; dim < rank(); ++dim) last += (sizes[dim] - 1) * strides[dim];
  return last + 1;
}

bool Layout::is_contiguous() const {
  int64_t expected = 1;
  for (int64_t dim = rank() - 1; dim >= 0; --dim) {
    if (sizes[dim] != 1 && strides[dim] != expected) return numel() == 0;
    expected *= sizes[dim];
  }
  return true;
}

bool Layout::is_dense() const {
  return is_contiguous() || permuted(memory_order()).is_contiguous();
}

// Each dim must step past all that the narrower ones reach.
bool Layout::may_overlap() const {
  if (is_contiguous()) return false;
  int64_t reach = 0;
  const Dims order = memory_order();
  for (const int64_t dim : order | std::views::reverse) {
    if (sizes[dim] > 1 && strides[dim] <= reach) return true;
    reach += (sizes[dim] - 1) * strides[dim];
  }
  return false;
}

Dims Layout::memory_order() const {
  Dims order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t dim) { return std::pair(-strides[dim], dim); });
  return order;
}

Layout Layout::permuted(IntArrayRef order) const {
  Layout result{.offset = offset};
  for (const int64_t dim : order) {
    result.sizes.push_back(sizes[dim]);
    result.strides.push_back(strides[dim]);
  }
  return result;
}

Layout Layout::narrowed(int64_t dim, int64_t start, int64_t length) const {
  Layout result = *this;
  result.offset += start * strides[dim];
  result.sizes[dim] = length;
  return result;
}

Layout Layout::expanded(IntArrayRef target) const {
  Layout result{to_dims(target), Dims(target.size(), 0), offset};
  const int64_t added = result.rank() - rank();
  for (int64_t dim = result.rank() - 1; dim >= 0 && rank() > 0; --dim) {
    if (dim >= added) {
      if (sizes[dim - added] == target[dim]) result.strides[dim] = strides[dim - added];
    } else if (target[dim] == 1) {
      result.strides[dim] = target[dim + 1] * result.strides[dim + 1];
    }
  }
  return result;
}

void copy_elements(ScalarType dtype, const void* from, const Layout& from_layout, void* to,
                   const Layout& to_layout) {
  const int64_t count = from_layout.numel();
  if (count == 0) return;
  visit_width(dtype, [&]<typename T>(T) {
    const T* source = static_cast<const T*>(from) + from_layout.offset;
    T* target = static_cast<T*>(to) + to_layout.offset;
    if (from_layout.is_contiguous() && to_layout.is_contiguous()) {
      std::memcpy(target, source, count * sizeof(T));
      return;
    }
    Dims counter(from_layout.sizes.size(), 0);
    for (int64_t k = 0; k < count; ++k) {
      std::memcpy(target, source, sizeof(T));
      for (int64_t dim = from_layout.rank() - 1; dim >= 0; --dim) {
        const bool wraps = counter[dim] + 1 == from_layout.sizes[dim];
        const int64_t step = wraps ? -counter[dim] : 1;
        counter[dim] += step;
        source += step * from_layout.strides[dim];
        target += step * to_layout.strides[dim];
        if (!wraps) break;
      }
    }
  });
}

}  // namespace weft
