#include <cmath>
#include <numbers>

#include "frontend/ops/compose.h"
#include "frontend/ops/variables.h"
#include "ir/check.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft {
namespace {

Tensor map(const char* name, Op op, const Tensor& x, ScalarType dtype) {
  WEFT_CHECK(accepts(op_def(op).domain, dtype), "{}: not defined for a tensor of {}", name, dtype);
  Broadcast call(name, {x}, dtype);
  return call.finish(elementwise(op, {call(x)}));
}

// Integers become float32.
Tensor map_floats(Op op, const Tensor& x) {
  return map(op_def(op).name.data(), op, x, float_type(x.scalar_type()));
}

void refuse_bool(const char* op, const Tensor& x) {
  WEFT_CHECK(x.scalar_type() != kBool, "{}: not defined for a tensor of bool", op);
}

// An integer is already whole.
Tensor round_with(Op op, const Tensor& x) {
  refuse_bool(op_def(op).name.data(), x);
  return x.is_floating_point() ? map_floats(op, x) : x.clone();
}

}  // namespace

Tensor Tensor::neg() const { return map("neg", Op::kNeg, *this, scalar_type()); }
Tensor Tensor::abs() const { return map("abs", Op::kAbs, *this, scalar_type()); }
Tensor Tensor::bitwise_not() const { return map("bitwise_not", Op::kNot, *this, scalar_type()); }
Tensor Tensor::logical_not() const { return map("logical_not", Op::kNot, *this, kBool); }
Tensor Tensor::sqrt() const { return map_floats(Op::kSqrt, *this); }
Tensor Tensor::exp() const { return map_floats(Op::kExp, *this); }
Tensor Tensor::expm1() const { return map_floats(Op::kExpm1, *this); }
Tensor Tensor::log() const { return map_floats(Op::kLog, *this); }
Tensor Tensor::log1p() const { return map_floats(Op::kLog1p, *this); }
Tensor Tensor::sin() const { return map_floats(Op::kSin, *this); }
Tensor Tensor::cos() const { return map_floats(Op::kCos, *this); }
Tensor Tensor::tan() const { return map_floats(Op::kTan, *this); }
Tensor Tensor::tanh() const { return map_floats(Op::kTanh, *this); }
Tensor Tensor::erf() const { return map_floats(Op::kErf, *this); }
Tensor Tensor::sigmoid() const { return map_floats(Op::kSigmoid, *this); }
Tensor Tensor::floor() const { return round_with(Op::kFloor, *this); }
Tensor Tensor::ceil() const { return round_with(Op::kCeil, *this); }
Tensor Tensor::round() const { return round_with(Op::kRound, *this); }
Tensor Tensor::trunc() const { return round_with(Op::kTrunc, *this); }
Tensor Tensor::square() const { return pow(2); }
Tensor Tensor::isnan() const { return ne(*this); }

Tensor Tensor::reciprocal() const {
  Broadcast call("reciprocal", {*this}, float_type(scalar_type()));
  return call.finish(elementwise(Op::kDiv, {call.constant(1), call(*this)}));
}

Tensor Tensor::rsqrt() const {
  return as_one_op([&] { return sqrt().reciprocal(); });
}

// In float64 until the end, so that powers of the base give whole numbers.
Tensor Tensor::log2() const {
  return as_one_op(
      [&] { return (to(kFloat64).log() / std::numbers::ln2).to(float_type(scalar_type())); });
}

Tensor Tensor::log10() const {
  return as_one_op(
      [&] { return (to(kFloat64).log() / std::numbers::ln10).to(float_type(scalar_type())); });
}

// `trunc` leaves the result in the graph, with a gradient of 0.
Tensor Tensor::sign() const {
  if (scalar_type() == kBool) return clone();
  return as_one_op(
      [&] { return where(gt(0), 1, where(lt(0), -1, where(isnan(), 0, abs()))).trunc(); });
}

// Written so that NaN passes through and the gradient at 0 is 0.
Tensor Tensor::relu() const {
  refuse_bool("relu", *this);
  Broadcast call("relu", {*this}, scalar_type());
  const Variable x = call(*this);
  const Variable zero = call.constant(0);
  return call.finish(elementwise(Op::kWhere, {elementwise(Op::kLe, {x, zero}), zero, x}));
}

Tensor Tensor::isinf() const {
  return as_one_op([&] { return to(float_type(scalar_type())).abs() == INFINITY; });
}

Tensor Tensor::isfinite() const {
  return as_one_op([&] { return to(float_type(scalar_type())).abs() < INFINITY; });
}

Tensor gelu(const Tensor& self, std::string_view approximate) {
  WEFT_CHECK(self.is_floating_point(), "gelu: not defined for a tensor of {}", self.scalar_type());
  WEFT_CHECK(approximate == "none" || approximate == "tanh",
             R"(gelu: approximate is "{}"; it must be "none" or "tanh")", approximate);
  return as_one_op([&] {
    constexpr double kRootHalf = std::numbers::sqrt2 / 2;
    constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Tensor& x = self;
    return 0.5 * x *
           (1 + (approximate == "none" ? erf(x * kRootHalf)
                                       : tanh(kRootTwoOverPi * (x + 0.044715 * (x * x * x)))));
  });
}

#define WEFT_DEFINE_IN_PLACE(name)                                 \
  Tensor& Tensor::name##_() const {                                \
    return in_place(#name "_", *this, {}, [&] { return name(); }); \
  }
WEFT_DETAIL_UNARY_OPS(WEFT_DEFINE_IN_PLACE)

}  // namespace weft
