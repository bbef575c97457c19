// Element-wise ops of one operand.
#include <cmath>
#include <numbers>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/elementwise/generated/definitions.h"
#include "frontend/ops/elementwise/plain_call.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

using Formula = absl::FunctionRef<Variable(const Variable&)>;

Tensor map(const Tensor& x, ScalarType dtype, Formula formula) {
  Broadcast call({x}, dtype);
  return call.finish(formula(call(x)));
}

Tensor map(const Tensor& x, ScalarType dtype, Op op) {
  if (dtype == impl_of(x).dtype && op_def(op).domain != Domain::kIntegers) {
    if (Tensor result = try_plain_call(op, x); result.defined()) return result;
  }
  return map(x, dtype, [&](const Variable& value) { return value.map(op); });
}

// Integers become floats.
Tensor map_floats(const Tensor& x, const auto& how) {
  return map(x, float_type(impl_of(x).dtype), how);
}

// An integer is already whole.
Tensor round_with(Op op, const Tensor& x) {
  return isIntegralType(x.scalar_type(), false) ? x.clone() : map(x, x.scalar_type(), op);
}

// The inline logarithm in float64 is quicker than libm's, and leaves powers of the base whole.
Tensor logarithm(const Tensor& x, Op op, double of_base) {
  return map_floats(x, [&](const Variable& value) {
    if (value.dtype() != kFloat32) return value.map(op);
    return (value.cast(kFloat64).map(Op::kLog) / of_base).cast(kFloat32);
  });
}

// Whether a test of magnitudes holds for either part.
Tensor in_some_part(const Tensor& x, Formula holds) {
  return map_floats(x, [&](const Variable& value) {
    const Variable in_real = holds(value.real().map(Op::kAbs));
    return value.is_complex ? in_real | holds(value.imag().map(Op::kAbs)) : in_real;
  });
}

double largest_finite(ScalarType dtype) {
  return convert({make_literal(INFINITY, dtype).bits - 1}, dtype, kFloat64).as<double>();
}

}  // namespace

Tensor ElementwiseOps::sqrt(const Tensor& self) { return map_floats(self, Op::kSqrt); }
Tensor ElementwiseOps::exp(const Tensor& self) { return map_floats(self, Op::kExp); }
Tensor ElementwiseOps::exp2(const Tensor& self) { return map_floats(self, Op::kExp2); }
Tensor ElementwiseOps::expm1(const Tensor& self) { return map_floats(self, Op::kExpm1); }
Tensor ElementwiseOps::log(const Tensor& self) { return map_floats(self, Op::kLog); }
Tensor ElementwiseOps::log1p(const Tensor& self) { return map_floats(self, Op::kLog1p); }
Tensor ElementwiseOps::sigmoid(const Tensor& self) { return map_floats(self, Op::kSigmoid); }
Tensor ElementwiseOps::erf(const Tensor& self) { return map_floats(self, Op::kErf); }
Tensor ElementwiseOps::sin(const Tensor& self) { return map_floats(self, Op::kSin); }
Tensor ElementwiseOps::cos(const Tensor& self) { return map_floats(self, Op::kCos); }
Tensor ElementwiseOps::tan(const Tensor& self) { return map_floats(self, Op::kTan); }
Tensor ElementwiseOps::asin(const Tensor& self) { return map_floats(self, Op::kAsin); }
Tensor ElementwiseOps::acos(const Tensor& self) { return map_floats(self, Op::kAcos); }
Tensor ElementwiseOps::atan(const Tensor& self) { return map_floats(self, Op::kAtan); }
Tensor ElementwiseOps::sinh(const Tensor& self) { return map_floats(self, Op::kSinh); }
Tensor ElementwiseOps::cosh(const Tensor& self) { return map_floats(self, Op::kCosh); }
Tensor ElementwiseOps::tanh(const Tensor& self) { return map_floats(self, Op::kTanh); }
Tensor ElementwiseOps::asinh(const Tensor& self) { return map_floats(self, Op::kAsinh); }
Tensor ElementwiseOps::acosh(const Tensor& self) { return map_floats(self, Op::kAcosh); }
Tensor ElementwiseOps::atanh(const Tensor& self) { return map_floats(self, Op::kAtanh); }
Tensor ElementwiseOps::log2(const Tensor& self) {
  return logarithm(self, Op::kLog2, std::numbers::ln2);
}
Tensor ElementwiseOps::log10(const Tensor& self) {
  return logarithm(self, Op::kLog10, std::numbers::ln10);
}
Tensor ElementwiseOps::neg(const Tensor& self) { return map(self, self.scalar_type(), Op::kNeg); }
Tensor ElementwiseOps::abs(const Tensor& self) { return map(self, self.scalar_type(), Op::kAbs); }
Tensor ElementwiseOps::bitwise_not(const Tensor& self) {
  return map(self, self.scalar_type(), Op::kNot);
}
Tensor ElementwiseOps::logical_not(const Tensor& self) { return map(self, kBool, Op::kNot); }
Tensor ElementwiseOps::floor(const Tensor& self) { return round_with(Op::kFloor, self); }
Tensor ElementwiseOps::ceil(const Tensor& self) { return round_with(Op::kCeil, self); }
Tensor ElementwiseOps::trunc(const Tensor& self) { return round_with(Op::kTrunc, self); }
Tensor ElementwiseOps::square(const Tensor& self) { return pow(self, 2); }
Tensor ElementwiseOps::isnan(const Tensor& self) { return ne(self, self); }

Tensor ElementwiseOps::round(const Tensor& self, int64_t decimals) {
  if (decimals == 0) return round_with(Op::kRound, self);
  return map(self, self.scalar_type(), [&](const Variable& x) {
    const Variable scale = x.scalar(std::pow(10, std::abs(static_cast<double>(decimals))));
    return decimals > 0 ? (x * scale).map(Op::kRound) / scale : (x / scale).map(Op::kRound) * scale;
  });
}

Tensor ElementwiseOps::frac(const Tensor& self) {
  return map(self, self.scalar_type(), [](const Variable& x) { return x - x.map(Op::kTrunc); });
}

Tensor ElementwiseOps::reciprocal(const Tensor& self) {
  return map_floats(self, [](const Variable& x) { return 1 / x; });
}

Tensor ElementwiseOps::rsqrt(const Tensor& self) {
  return map_floats(self, [](const Variable& x) { return 1 / x.map(Op::kSqrt); });
}

Tensor ElementwiseOps::sign(const Tensor& self) {
  if (self.scalar_type() == kBool) return clone(self);
  return map(self, self.scalar_type(), [&](const Variable& x) {
    return ((0 < x).cast(x.dtype()) - (x < 0).cast(x.dtype())).flat_in(x);
  });
}

// Written so that NaN passes through and the gradient at 0 is 0.
Tensor ElementwiseOps::relu(const Tensor& self) {
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  return map(self, self.scalar_type(),
             [](const Variable& x) { return choose(x <= 0, x.constant(0), x); });
}

Tensor ElementwiseOps::isinf(const Tensor& self) {
  return in_some_part(self, [](const Variable& size) { return size == INFINITY; });
}

Tensor ElementwiseOps::isfinite(const Tensor& self) {
  return logical_not(in_some_part(self, [](const Variable& size) { return !(size < INFINITY); }));
}

Tensor ElementwiseOps::nan_to_num(const Tensor& self, std::optional<double> nan,
                                  std::optional<double> posinf, std::optional<double> neginf) {
  if (!is_inexact(self.scalar_type())) return clone(self);
  const double largest = largest_finite(real_type(self.scalar_type()));
  return map_floats(self, [&](const Variable& value) {
    const Variable x = value.parts();
    Variable result = choose(is_nan(x), x.scalar(nan.value_or(0)), x);
    result = choose(x == INFINITY, x.scalar(posinf.value_or(largest)), result);
    result = choose(x == -INFINITY, x.scalar(neginf.value_or(-largest)), result);
    return value.is_complex ? result.as_complex() : result;
  });
}

}  // namespace weft
