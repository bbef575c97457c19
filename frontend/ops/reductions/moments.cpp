#include "frontend/ops/reductions/moments.h"

#include <cmath>
#include <limits>

namespace weft {
namespace {

// Dividing before summing keeps the sum in range.
Variable shares_of_mean(const ReducedDims& call, const Variable& x) {
  return x.detached() * x.scalar(1 / static_cast<double>(call.length()));
}

Moments refine(const ReducedDims& call, const Variable& x, const Variable& rough_mean) {
  const Variable deviations = x - rough_mean.expand(x.sizes());
  const Variable drift = call.over(Op::kSum, deviations);
  const Variable squares = call.over(Op::kSum, deviations * deviations);
  const Variable error = drift / drift.scalar(call.length());
  const Variable corrected = (squares - drift * error).map(Op::kMaximum, squares.constant(0));
  // If the squares overflow then the correction may too, and their difference would be NaN.
  return {rough_mean + error, choose(squares == INFINITY, squares, corrected)};
}

// The largest power of two that is not above `size`, which is first brought far enough inside the
// type's range for this product not to overflow. It is S. M. Rump's "unit in the first place".
template <typename Float>
Variable power_of_two_below(const Variable& size) {
  using Limits = std::numeric_limits<Float>;
  const double bound = std::ldexp(1, Limits::max_exponent - Limits::digits - 2);
  const Variable spread =
      size.map(Op::kMaximum, size.constant(1 / bound)).map(Op::kMinimum, size.constant(bound)) *
      (1 / double{Limits::epsilon()} + 1);
  return spread - spread * (1 - double{Limits::epsilon()} / 2);
}

}  // namespace

Moments moments_of(const ReducedDims& call, const Variable& x) {
  return refine(call, x.detached(), call.over(Op::kSum, shares_of_mean(call, x)));
}

ScaledMoments scaled_moments_of(const ReducedDims& call, const Variable& x) {
  const Variable shares = shares_of_mean(call, x);
  const Variable size = call.over(Op::kSum, shares.map(Op::kAbs));
  const Variable unit =
      x.dtype() == kFloat64 ? power_of_two_below<double>(size) : power_of_two_below<float>(size);
  const Variable scale = 1 / unit;
  return {unit, refine(call, x.detached() * scale.expand(x.sizes()),
                       call.over(Op::kSum, shares) * scale)};
}

}  // namespace weft
