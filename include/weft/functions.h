// Ops as free functions and operators. docs/ops.md lists them by family.
#pragma once
#include "weft/generated/algebra.h"
#include "weft/generated/arrays.h"
#include "weft/generated/creation.h"
#include "weft/generated/elementwise.h"
#include "weft/generated/fourier.h"
#include "weft/generated/indexing.h"
#include "weft/generated/linalg.h"
#include "weft/generated/maths.h"
#include "weft/generated/network.h"
#include "weft/generated/nn.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"
#include "weft/generated/sparse.h"
#include "weft/generated/statistics.h"
#include "weft/operators.h"

#pragma GCC visibility push(default)
namespace weft {

/// The values of a loss's `reduction`.
namespace Reduction {
inline constexpr int64_t None = 0;
inline constexpr int64_t Mean = 1;
inline constexpr int64_t Sum = 2;
}  // namespace Reduction

inline Tensor var(const Tensor& self, std::same_as<bool> auto unbiased) {
  return self.var(unbiased);
}
inline Tensor std(const Tensor& self, std::same_as<bool> auto unbiased) {
  return self.std(unbiased);
}
template <std::integral Dim = int64_t>
  requires(!std::same_as<Dim, bool>)
Tensor argsort(const Tensor& self, std::same_as<bool> auto stable, Dim dim = -1) {
  return self.argsort(stable, dim);
}
Tensor norm(const Tensor& self, std::integral auto p, OptionalIntArrayRef dim = {},
            bool keepdim = false, std::optional<ScalarType> dtype = {}) {
  return self.norm(p, dim, keepdim, dtype);
}

}  // namespace weft
#pragma GCC visibility pop
