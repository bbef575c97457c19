// Special functions of float64 values, as series and continued fractions that fuse like any other
// arithmetic. Each has a derivative of its own, in terms of the others.
#pragma once
#include "frontend/tensor/variable.h"

namespace weft::series {

Variable erfc(const Variable& x);
/// exp(x^2) * erfc(x)
Variable erfcx(const Variable& x);
Variable erfinv(const Variable& x);
Variable erfcinv(const Variable& x);

Variable lgamma(const Variable& x);
Variable polygamma(int64_t n, const Variable& x);
/// Hurwitz's: the sum of (q + k)^-s. It has a derivative only by q.
Variable zeta(const Variable& s, const Variable& q);

/// exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1.
Variable scaled_bessel_i(int order, const Variable& x);

}  // namespace weft::series
