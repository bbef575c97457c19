#pragma once
#include <absl/container/inlined_vector.h>

#include <cstdint>

#include "ir/symbolic/size.h"
#include "weft/array_ref.h"
#include "weft/scalar_type.h"

namespace weft {

using Dims = absl::InlinedVector<int64_t, 4>;

inline Dims to_dims(IntArrayRef list) { return {list.begin(), list.end()}; }

inline Dims hints(const Shape& shape) {
  Dims dims;
  for (const Size& size : shape) dims.push_back(size.hint());
  return dims;
}

inline Dims bound(const Shape& shape, std::span<const int64_t> symbols) {
  Dims dims;
  for (const Size& size : shape) dims.push_back(size.evaluate(symbols));
  return dims;
}

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t round_up(int64_t a, int64_t step) { return divide_up(a, step) * step; }

inline int64_t product(IntArrayRef sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

/// Where a tensor's elements lie in its storage, by PyTorch's rules: a `Window` of plain numbers.
struct Layout {
  Dims sizes;
  Dims strides;
  int64_t offset = 0;

  static Layout contiguous(IntArrayRef sizes);
  /// Without gaps, with the dims in `order` from the outermost in memory to the innermost.
  static Layout in_order(IntArrayRef sizes, IntArrayRef order);

  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  int64_t numel() const { return product(sizes); }
  /// One past the last element reached; the offset if there is none.
  int64_t end() const;
  bool is_contiguous() const;
  /// Whether it is contiguous in some order of its dims.
  bool is_dense() const;
  /// False only if no element is shown twice.
  bool may_overlap() const;
  /// The dims from the widest stride to the narrowest.
  Dims memory_order() const;
  Layout permuted(IntArrayRef order) const;
  Layout narrowed(int64_t dim, int64_t start, int64_t length) const;
  /// Repeats dims of size 1, and adds leading ones, to reach `target`, which it must fit.
  Layout expanded(IntArrayRef target) const;
};

/// Copies between two layouts of the same sizes on the calling thread, with no kernel.
void copy_elements(ScalarType dtype, const void* from, const Layout& from_layout, void* to,
                   const Layout& to_layout);

}  // namespace weft
