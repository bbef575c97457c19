// Element-wise arithmetic on several operands, any of which may be a number.
#include "frontend/ops/broadcast.h"
#include "frontend/ops/elementwise/generated/definitions.h"
#include "frontend/ops/elementwise/plain_call.h"
#include "frontend/tensor/complex_math.h"
#include "frontend/tensor/own_rule.h"
#include "runtime/trace/known_values.h"

namespace weft {
namespace {

constexpr Complaint kDivisionByZero{"integer division by zero"};

bool is_bool(const Operand& x) {
  return x.tensor() != nullptr ? impl_of(*x.tensor()).dtype == kBool : x.number().isBoolean();
}

Tensor combine(Op op, const Operand& a, const Operand& b, ScalarType dtype) {
  Broadcast call({a, b}, dtype);
  return call.finish(call(a).map(op, call(b)));
}

Tensor add_scaled(Op op, const Operand& a, const Operand& b, const Scalar& alpha) {
  if (alpha.type() == kInt64 && alpha.toLong() == 1) {
    if (Tensor result = try_plain_call(op, a, b); result.defined()) return result;
  }
  Broadcast call({a, b});
  WEFT_CHECK(can_cast(alpha.type(), call.dtype() == kBool ? kInt64 : call.dtype()) &&
                 (!alpha.isBoolean() || call.dtype() == kBool),
             "alpha is {}, which does not suit operands of {}", alpha, call.dtype());
  // Whether the plan multiplies depends on alpha's type too, so that 1.0 among other rates is no
  // special case.
  const bool scales = !alpha.isIntegral(true) || alpha.toLong() != 1;
  const Variable first = call(a);
  return call.finish(first.map(op, scales ? (call(b) * call(alpha)).reusable() : call(b)));
}

// The parts of a division that rounds. An integer divisor is checked.
class RoundedDivision {
 public:
  RoundedDivision(const Operand& a, const Operand& b, bool wants_quotient)
      : call_({a, b}), a_(call_(a)), b_(wants_quotient ? call_.unrounded(b) : call_(b)) {
    if (is_inexact(call_.dtype())) return;
    if (b.tensor() != nullptr) {
      if (!is_plainly_within(b_.value, 1, INT64_MAX)) b_ = b_.checked(b_ == 0, kDivisionByZero);
    } else {
      WEFT_CHECK(call_.dtype() == kBool || a_.numel() == 0 ||
                     to_literal(b.number(), call_.dtype()).bits != 0,
                 "{}", kDivisionByZero.message);
    }
  }

  Tensor truncated_remainder() { return call_.finish(a_.map(Op::kFmod, b_)); }

  Tensor floored_remainder() {
    const Variable rest = remainder();
    const Variable result = choose(overshoots(rest), rest + b_.detached(), rest);
    return call_.finish(result.with_gradient_of(b_.history ? a_ - b_ * floored() : a_));
  }

  // PyTorch rounds the quotient of two halves to a half first.
  Tensor truncated_quotient() {
    const Variable quotient = a_.detached() / b_.detached();
    return finish_flat(is_inexact(call_.dtype())
                           ? quotient.cast(call_.dtype()).cast(a_.dtype()).map(Op::kTrunc)
                           : quotient);
  }

  Tensor floored_quotient() { return finish_flat(floored()); }

 private:
  Tensor finish_flat(const Variable& result) { return call_.finish(result.flat_in(a_ + b_)); }
  Variable remainder() const { return a_.detached().map(Op::kFmod, b_.detached()); }

  // (a - rest) / b is whole but for rounding, where floor(a / b) can be off by one.
  Variable floored() const {
    const Variable a = a_.detached();
    const Variable b = b_.detached();
    const Variable rest = remainder();
    if (!is_inexact(call_.dtype())) return a / b - overshoots(rest).cast(a.dtype());
    const Variable quotient = (a - rest) / b - overshoots(rest).cast(a.dtype());
    const Variable plain = a / b;
    const Variable signed_zero =
        choose((plain < 0) | (1 / plain < 0), a.constant(-0.0), a.constant(0));
    return choose(b == 0, plain, choose(quotient == 0, signed_zero, quotient.map(Op::kRound)));
  }

  // Whether truncation rounded up: the rest is not 0 and its sign is not the divisor's.
  Variable overshoots(const Variable& rest) const { return (rest != 0) & ((rest < 0) != (b_ < 0)); }

  Broadcast call_;
  Variable a_, b_;
};

// The usual exponents become arithmetic, as in PyTorch; passes never see a number's value.
Variable power(const Broadcast& call, const Variable& x, const Scalar& exponent) {
  const std::complex<double> n = exponent.toComplexDouble();
  if (n == 2.0) return x * x;
  if (n == 3.0) return x * x * x;
  if (n == 0.5) return x.map(Op::kSqrt);
  if (n == -0.5) return 1 / x.map(Op::kSqrt);
  if (n == -1.0) return 1 / x;
  // A complex square overflows to NaN. A real one's gradient would hold x to the power -4.
  if (n == -2.0 && x.is_complex) return (1 / x) * (1 / x);
  if (n == -2.0) return (1 / (x * x)).with_gradient_of(x.history ? (1 / x) * (1 / x) : x);
  return x.map(Op::kPow, call(exponent));
}

Variable lerp_rule(const RuleInputs& in) {
  const Variable& weight = in.operands[2];
  if (in.position == 2) return in.grad * conjugate(in.operands[1] - in.operands[0]);
  return in.grad * conjugate(in.position == 0 ? 1 - weight : weight);
}

// self + (value * a) op b
Tensor add_combined(Op op, const Tensor& self, const Tensor& a, const Tensor& b,
                    const Scalar& value) {
  Broadcast call({self, a, b});
  WEFT_CHECK(call.dtype() != kBool, "not defined for bool");
  const Variable rate = call.unrounded(check_fits(value, widened(call.dtype())));
  const Variable first = call(a);
  const Variable second = call(b);
  Variable term = (rate * first).map(op, second);
  if (term.history) {
    // The rate goes into the slope before the gradient does, which it may be there to keep in
    // range.
    term = with_rule(term, {first, second, rate}, Saves::kOperands, [op](const RuleInputs& in) {
      const Variable& y = in.operands[1];
      if (in.position == 0) return in.grad * conjugate(in.operands[2].map(op, y));
      const Variable scaled = in.operands[2] * in.operands[0];
      return in.grad * conjugate(op == Op::kMul ? scaled : -(scaled / y / y));
    });
  }
  return call.finish(call(self) + term);
}

}  // namespace

Tensor ElementwiseOps::add(const Operand& self, const Operand& other, const Scalar& alpha) {
  return add_scaled(Op::kAdd, self, other, alpha);
}

Tensor ElementwiseOps::sub(const Operand& self, const Operand& other, const Scalar& alpha) {
  WEFT_CHECK(!is_bool(self) && !is_bool(other),
             "cannot subtract with bool operands. Use logical_xor() or logical_not().");
  return add_scaled(Op::kSub, self, other, alpha);
}

Tensor ElementwiseOps::rsub(const Tensor& self, const Operand& other, const Scalar& alpha) {
  return sub(other, self, alpha);
}

Tensor ElementwiseOps::mul(const Operand& self, const Operand& other) {
  if (Tensor result = try_plain_call(Op::kMul, self, other); result.defined()) return result;
  Broadcast call({self, other});
  const Variable first = self.tensor() != nullptr ? call(self) : call.unrounded(self);
  return call.finish(first * call.unrounded(other));
}

Tensor ElementwiseOps::true_divide(const Operand& self, const Operand& other) {
  if (Tensor result = try_plain_call(Op::kDiv, self, other); result.defined()) return result;
  Broadcast call({self, other}, float_type(result_type({self, other})));
  const Variable first = call(self);
  return call.finish(first / call.unrounded(other));
}

Tensor ElementwiseOps::div(const Operand& self, const Operand& other,
                           std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return true_divide(self, other);
  if (rounding_mode == "floor") return floor_divide(self, other);
  WEFT_CHECK(rounding_mode == "trunc",
             R"(rounding_mode is "{}"; it must be "trunc", "floor" or none)", *rounding_mode);
  return RoundedDivision(self, other, true).truncated_quotient();
}

Tensor ElementwiseOps::floor_divide(const Operand& self, const Operand& other) {
  return RoundedDivision(self, other, true).floored_quotient();
}
Tensor ElementwiseOps::remainder(const Operand& self, const Operand& other) {
  check_some_tensor(self, other);
  return RoundedDivision(self, other, false).floored_remainder();
}
Tensor ElementwiseOps::fmod(const Tensor& self, const Operand& other) {
  return RoundedDivision(self, other, false).truncated_remainder();
}

Tensor ElementwiseOps::pow(const Operand& self, const Operand& exponent) {
  check_some_tensor(self, exponent);
  Broadcast call({self, exponent});
  const Variable base = call(self);
  if (exponent.tensor() != nullptr) return call.finish(base.map(Op::kPow, call(exponent)));
  const Scalar& number = exponent.number();
  WEFT_CHECK(is_inexact(call.dtype()) || number.toLong() >= 0,
             "cannot raise integers to the negative power {}. Convert them to floats.", number);
  if (call.dtype() == kBool) return call.finish(base | !call(exponent));
  return call.finish(power(call, base, number));
}

Tensor ElementwiseOps::atan2(const Tensor& self, const Tensor& other) {
  return combine(Op::kAtan2, self, other, float_type(result_type({self, other})));
}
Tensor ElementwiseOps::hypot(const Tensor& self, const Tensor& other) {
  return combine(Op::kHypot, self, other, result_type({self, other}));
}

// Measuring from the nearer end makes both ends exact.
Tensor ElementwiseOps::lerp(const Tensor& self, const Tensor& end, const Operand& weight) {
  check_same_dtype(self, end);
  if (weight.tensor() != nullptr && weight.tensor()->dim() > 0)
    check_same_dtype(self, *weight.tensor());
  WEFT_CHECK(is_inexact(self.scalar_type()), "not defined for {}", self.scalar_type());
  Broadcast call({self, end, weight}, self.scalar_type());
  const Variable from = call(self);
  const Variable to = call(end);
  const Variable w = call.unrounded(weight);
  const Variable is_near = w.map(Op::kAbs) < 0.5;
  const Variable result = choose(is_near, from, to) + choose(is_near, w, w - 1) * (to - from);
  return call.finish(with_rule(result, {from, to, w}, Saves::kOperands, lerp_rule));
}

Tensor ElementwiseOps::addcmul(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                               const Scalar& value) {
  return add_combined(Op::kMul, self, tensor1, tensor2, value);
}

Tensor ElementwiseOps::addcdiv(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2,
                               const Scalar& value) {
  WEFT_CHECK(is_inexact(tensor1.scalar_type()) || is_inexact(tensor2.scalar_type()),
             "cannot divide {} by {}. Convert one to floats.", tensor1.scalar_type(),
             tensor2.scalar_type());
  return add_combined(Op::kDiv, self, tensor1, tensor2, value);
}

}  // namespace weft
