#pragma once
#include <optional>
#include <vector>

#include "ir/symbolic/index.h"
#include "ir/symbolic/size.h"

namespace weft {

/// The index map behind every view: element `(i, j, ...)` of the window is the element at
/// `offset + i * strides[0] + j * strides[1] + ...` of its source, counted in row-major order.
struct Window {
  Shape sizes;
  Shape strides;
  Size offset;

  /// All of a source's elements in order, regrouped as `sizes`.
  static Window dense(const Shape& sizes);
  /// A source of shape `source` with its dims in another order.
  static Window permuted(const Shape& source, const std::vector<int>& order);
  /// A source of shape `source` with its dims of size 1 repeated to reach `sizes`.
  static Window expanded(const Shape& source, const Shape& sizes);
  /// The part of a source that has `length` entries from `start` along `dim`.
  static Window narrowed(const Shape& source, int dim, const Size& start, const Size& length);

  /// The same elements, backwards along `dim`.
  Window flipped(int dim) const;

  /// Where in the source the window's element at row-major `position` lies.
  Index locate(const Index& position) const;

  /// The one window that shows what this one shows of `inner`, if the result is still affine.
  std::optional<Window> through(const Window& inner) const;

  /// The dims from the widest stride to the narrowest.
  std::vector<int> memory_order() const;
  /// False only if no element is shown twice.
  bool may_overlap() const;

  /// Whether it shows all of a source of shape `source`, in order. Adds no guard.
  bool is_reshape_of(const Shape& source) const;
};

/// Windows that together show what `window` does not, of a source with `count` elements. Gives
/// nothing unless the sizes are constants and the window is a box in some shape of the source.
std::optional<std::vector<Window>> complement(const Window& window, const Size& count);

/// True only if the two are alike but for their offsets, and show no element in common, as two
/// columns or two halves of a matrix do.
bool are_side_by_side(const Window& a, const Window& b);

/// Whether the two select the same elements in the same shape. Adds no guard.
bool identical(const Window& a, const Window& b);

}  // namespace weft
