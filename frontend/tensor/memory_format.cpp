#include "frontend/tensor/memory_format.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/check.h"

namespace weft {
namespace {

// Positive if dim `a` should lie outside dim `b`, and 0 if no operand has a say.
int compare_dims(int64_t a, int64_t b, const Dims& sizes, const std::vector<Dims>& strides) {
  for (const Dims& own : strides) {
    if (own[a] == 0 || own[b] == 0) continue;
    if (own[a] != own[b]) return own[a] > own[b] ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// An insertion sort from the innermost dim out, which leaves undecided dims where they are.
Dims order_by_strides(const Dims& sizes, const std::vector<Dims>& strides) {
  Dims order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    size_t moving = next;
    for (size_t inner = next; inner-- > 0;) {
      const int verdict = compare_dims(order[inner], order[moving], sizes, strides);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[inner], order[std::exchange(moving, inner)]);
    }
  }
  std::ranges::reverse(order);
  return order;
}

// Contiguous, down to the strides of its dims of size 1.
bool has_plain_strides(const Layout* layout) {
  int64_t expected = 1;
  for (int64_t dim = layout->rank() - 1; dim >= 0; --dim) {
    if (layout->strides[dim] != expected) return false;
    expected *= std::max<int64_t>(layout->sizes[dim], 1);
  }
  return true;
}

int64_t rank_of(MemoryFormat channels_last) {
  return channels_last == MemoryFormat::ChannelsLast ? 4 : 5;
}

Dims channels_last_order(int64_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace

Layout result_layout(const Dims& sizes, ArrayRef<const Layout*> operands) {
  const auto all = [&](auto holds) { return std::ranges::all_of(operands, holds); };
  if (all(has_plain_strides)) return Layout::contiguous(sizes);
  // Otherwise even the strides of dims of size 1 have a say, unless all shapes are equal.
  if (all([&](const Layout* own) { return own->sizes == sizes; })) {
    for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
      if (all([&](const Layout* own) { return has_format(*own, format); }))
        return copy_layout(*operands[0], format);
    }
    if (operands[0]->is_dense() &&
        all([&](const Layout* own) { return own->strides == operands[0]->strides; })) {
      return {sizes, operands[0]->strides};
    }
  }
  std::vector<Dims> strides;
  for (const Layout* own : operands) {
    strides.push_back(own->expanded(sizes).strides);
    std::fill_n(strides.back().begin(), std::ssize(sizes) - own->rank(), 0);
  }
  return Layout::in_order(sizes, order_by_strides(sizes, strides));
}

Layout copy_layout(const Layout& source, std::optional<MemoryFormat> format) {
  if (format.value_or(MemoryFormat::Preserve) == MemoryFormat::Preserve) {
    return source.is_dense() ? Layout{source.sizes, source.strides}
                             : result_layout(source.sizes, {&source});
  }
  if (format == MemoryFormat::Contiguous) return Layout::contiguous(source.sizes);
  WEFT_CHECK(source.rank() == rank_of(*format),
             "this memory format needs {} dims, but the shape is {}", rank_of(*format),
             IntArrayRef(source.sizes));
  return Layout::in_order(source.sizes, channels_last_order(source.rank()));
}

bool has_format(const Layout& layout, MemoryFormat format) {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve)
    return layout.is_contiguous();
  return layout.rank() == rank_of(format) &&
         layout.permuted(channels_last_order(layout.rank())).is_contiguous();
}

// Strides must grow from the channels outwards. If nothing tells the formats apart, the plain one
// wins.
MemoryFormat closest_format(const Layout& layout) {
  if ((layout.rank() != 4 && layout.rank() != 5) || layout.numel() == 0 || layout.strides[1] == 0) {
    return MemoryFormat::Contiguous;
  }
  int64_t least = 0;
  const Dims order = channels_last_order(layout.rank());
  for (const int64_t dim : order | std::views::reverse) {
    if (layout.strides[dim] < least || (dim == 0 && least == layout.strides[1]))
      return MemoryFormat::Contiguous;
    least = layout.strides[dim] * layout.sizes[dim];
  }
  return layout.rank() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
}

}  // namespace weft
