// Means and spreads, by the corrected two-pass algorithm. The first pass gives a mean that may be
// off by a rounding. The second sums the deviations from it beside their squares, which tells by
// how much. So equal values have exactly that value as their mean, and a spread of exactly 0.
#pragma once
#include "frontend/ops/reductions/reduction.h"

namespace weft {

/// Of real floats, with the reduced dims kept. Neither has a history.
struct Moments {
  Variable mean;
  Variable squares;  ///< The sum of the squared deviations from the mean.
};

Moments moments_of(const ReducedDims& call, const Variable& x);

/// The moments of `x / unit`, where `unit` is a power of two that keeps the squares in range.
struct ScaledMoments {
  Variable unit;
  Moments scaled;
};

ScaledMoments scaled_moments_of(const ReducedDims& call, const Variable& x);

}  // namespace weft
