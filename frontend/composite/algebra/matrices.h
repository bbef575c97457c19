#pragma once
#include "frontend/composite/composite.h"

namespace weft {

/// The identity for each of a batch of matrices, with so many rows.
inline Tensor identities(const Tensor& a, int64_t rows) {
  return eye(rows, a.options()).expand(joined(leading(a, 2), {rows, rows}));
}

inline void require_square(const Tensor& a) {
  WEFT_CHECK(a.dim() >= 2 && a.size(-1) == a.size(-2),
             "shape {} is not a square matrix or a batch of them", a.sizes());
}

}  // namespace weft
