// Element-wise ops of two operands, either of which may be a number.
#include "frontend/ops/arguments.h"
#include "frontend/ops/compose.h"
#include "frontend/ops/variables.h"
#include "ir/check.h"
#include "weft/functions.h"

namespace weft {
namespace {
namespace ops {

Tensor combine(const char* name, Op op, const Operand& a, const Operand& b, ScalarType dtype) {
  WEFT_CHECK(accepts(op_def(op).domain, dtype), "{}: not defined for {}", name, dtype);
  Broadcast call(name, {a, b}, dtype);
  return call.finish(elementwise(op, {call(a), call(b)}));
}

Tensor combine(const char* name, Op op, const Operand& a, const Operand& b) {
  return combine(name, op, a, b, result_type({a, b}));
}

// `a > b` is `b < a`, but its strides still follow a's first.
Tensor compare_swapped(const char* name, Op op, const Operand& a, const Operand& b) {
  Broadcast call(name, {a, b}, result_type({a, b}));
  return call.finish(elementwise(op, {call(b), call(a)}));
}

Variable times(const Variable& a, const Variable& b) {
  return elementwise(a.dtype() == kBool ? Op::kAnd : Op::kMul, {a, b});
}

Tensor add_scaled(const char* name, Op op, const Operand& a, const Operand& b,
                  const Scalar& alpha) {
  Broadcast call(name, {a, b}, result_type({a, b}));
  WEFT_CHECK(isFloatingType(call.dtype()) || !alpha.isFloatingPoint(),
             "{}: alpha is {}, but must be an integer for operands of {}", name, alpha.toDouble(),
             call.dtype());
  // Whether the plan multiplies depends on alpha's type too, so that 1.0 among other rates is no
  // special case.
  const bool scales = alpha.isFloatingPoint() || alpha.toLong() != 1;
  return call.finish(elementwise(call.dtype() == kBool ? Op::kOr : op,
                                 {call(a), scales ? times(call(b), call(alpha)) : call(b)}));
}

Tensor add(const Operand& a, const Operand& b, const Scalar& alpha = 1) {
  return add_scaled("add", Op::kAdd, a, b, alpha);
}

Tensor sub(const Operand& a, const Operand& b, const Scalar& alpha = 1) {
  WEFT_CHECK(a.dtype() != kBool && b.dtype() != kBool,
             "sub: cannot subtract with bool operands. Use logical_xor() or logical_not().");
  return add_scaled("sub", Op::kSub, a, b, alpha);
}

Tensor mul(const Operand& a, const Operand& b) {
  const ScalarType dtype = result_type({a, b});
  return combine("mul", dtype == kBool ? Op::kAnd : Op::kMul, a, b, dtype);
}

Tensor div(const Operand& a, const Operand& b) {
  return combine("div", Op::kDiv, a, b, float_type(result_type({a, b})));
}

// The parts of a division that rounds: `a`, a `b` that is checked if it is an integer, and `a fmod
// b`.
class RoundedDivision {
 public:
  RoundedDivision(const char* name, const char* by_zero, const Operand& a, const Operand& b)
      : call_(name, {a, b}, result_type({a, b})), a_(call_(a)), b_(call_(b)) {
    WEFT_CHECK(call_.dtype() != kBool, "{}: not defined for bool", name);
    if (!isFloatingType(call_.dtype())) {
      if (b.tensor() == nullptr) {
        WEFT_CHECK(to_literal(b.number(), call_.dtype()).bits != 0, "{}", by_zero);
      } else {
        b_ = checked(b_, elementwise(Op::kEq, {b_, call_.constant(0)}), by_zero);
      }
    }
    rest_ = elementwise(Op::kFmod, {a_, b_});
  }

  Tensor truncated_remainder() { return call_.finish(rest_); }

  Tensor floored_remainder() {
    return call_.finish(
        elementwise(Op::kWhere, {overshoots(), elementwise(Op::kAdd, {rest_, b_}), rest_}));
  }

  // (a - rest) / b is whole but for rounding, where floor(a / b) can be off by one.
  Tensor floored_quotient() {
    Variable quotient = elementwise(Op::kDiv, {elementwise(Op::kSub, {a_, rest_}), b_});
    quotient = elementwise(Op::kSub, {quotient, cast(overshoots(), call_.dtype())});
    if (!isFloatingType(call_.dtype())) return call_.finish(quotient);
    const Variable by_zero = elementwise(Op::kEq, {b_, call_.constant(0)});
    return call_.finish(elementwise(
        Op::kRound,
        {elementwise(Op::kWhere, {by_zero, elementwise(Op::kDiv, {a_, b_}), quotient})}));
  }

 private:
  // Whether truncation rounded up: the rest is not 0 and its sign is not the divisor's.
  Variable overshoots() const {
    const Variable zero = call_.constant(0);
    const Variable signs_differ = elementwise(
        Op::kNe, {elementwise(Op::kLt, {rest_, zero}), elementwise(Op::kLt, {b_, zero})});
    return elementwise(Op::kAnd, {elementwise(Op::kNe, {rest_, zero}), signs_differ});
  }

  Broadcast call_;
  Variable a_, b_, rest_;
};

Tensor fmod(const Operand& a, const Operand& b) {
  return RoundedDivision("fmod", "fmod: integer division by zero", a, b).truncated_remainder();
}

Tensor remainder(const Operand& a, const Operand& b) {
  return RoundedDivision("remainder", "remainder: integer division by zero", a, b)
      .floored_remainder();
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return RoundedDivision("floor_divide", "floor_divide: integer division by zero", a, b)
      .floored_quotient();
}

// The usual exponents become arithmetic, as in PyTorch; passes never see a number's value.
Tensor pow(const Operand& a, const Operand& b) {
  const ScalarType dtype = result_type({a, b});
  if (b.tensor() != nullptr) return combine("pow", Op::kPow, a, b, dtype);
  const double exponent = b.number().toDouble();
  WEFT_CHECK(isFloatingType(dtype) || exponent >= 0,
             "pow: cannot raise integers to the negative power {}. Convert them with to(kFloat32).",
             exponent);
  return as_one_op([&] {
    const Tensor x = a.tensor()->to(dtype);
    if (exponent == 2) return x * x;
    if (exponent == 3) return x * x * x;
    if (exponent == 0.5) return x.sqrt();
    if (exponent == -0.5) return x.rsqrt();
    if (exponent == -1) return x.reciprocal();
    if (exponent == -2) return (x * x).reciprocal();
    return combine("pow", Op::kPow, x, b, dtype);
  });
}

// Unlike `maximum`, a tie gives the whole gradient to `a`. A NaN on either side is the result.
Tensor bound(const char* name, bool from_below, const Operand& a, const Operand& b) {
  Broadcast call(name, {a, b}, result_type({a, b}));
  const Variable x = call(a);
  const Variable limit = call(b);
  const Variable outside =
      from_below ? elementwise(Op::kLt, {x, limit}) : elementwise(Op::kLt, {limit, x});
  return call.finish(elementwise(
      Op::kWhere,
      {elementwise(Op::kOr, {outside, elementwise(Op::kNe, {limit, limit})}), limit, x}));
}

Tensor clamp_min(const Operand& a, const Operand& b) { return bound("clamp_min", true, a, b); }
Tensor clamp_max(const Operand& a, const Operand& b) { return bound("clamp_max", false, a, b); }
Tensor eq(const Operand& a, const Operand& b) { return combine("eq", Op::kEq, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return combine("ne", Op::kNe, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return combine("lt", Op::kLt, a, b); }
Tensor le(const Operand& a, const Operand& b) { return combine("le", Op::kLe, a, b); }
Tensor gt(const Operand& a, const Operand& b) { return compare_swapped("gt", Op::kLt, a, b); }
Tensor ge(const Operand& a, const Operand& b) { return compare_swapped("ge", Op::kLe, a, b); }

#define WEFT_DEFINE_LOGIC(name, op)                           \
  Tensor logical_##name(const Operand& a, const Operand& b) { \
    return combine("logical_" #name, op, a, b, kBool);        \
  }                                                           \
  Tensor bitwise_##name(const Operand& a, const Operand& b) { \
    return combine("bitwise_" #name, op, a, b);               \
  }
// clang-format off
WEFT_DEFINE_LOGIC(and, Op::kAnd)
WEFT_DEFINE_LOGIC(or, Op::kOr)
WEFT_DEFINE_LOGIC(xor, Op::kXor)
// clang-format on

}  // namespace ops
}  // namespace

#define WEFT_DEFINE_FORMS_FOR(Other, name)                                          \
  Tensor Tensor::name(const Other& other) const { return ops::name(*this, other); } \
  Tensor& Tensor::name##_(const Other& other) const {                               \
    return in_place(#name "_", *this, {other}, [&] { return name(other); });        \
  }
#define WEFT_DEFINE_FORMS(name) \
  WEFT_DEFINE_FORMS_FOR(Tensor, name) WEFT_DEFINE_FORMS_FOR(Scalar, name)
WEFT_DETAIL_BINARY_OPS(WEFT_DEFINE_FORMS)

#define WEFT_DEFINE_SCALED_FORMS(Other, name)                                       \
  Tensor Tensor::name(const Other& other, const Scalar& alpha) const {              \
    return ops::name(*this, other, alpha);                                          \
  }                                                                                 \
  Tensor& Tensor::name##_(const Other& other, const Scalar& alpha) const {          \
    return in_place(#name "_", *this, {other}, [&] { return name(other, alpha); }); \
  }
WEFT_DEFINE_SCALED_FORMS(Tensor, add)
WEFT_DEFINE_SCALED_FORMS(Scalar, add)
WEFT_DEFINE_SCALED_FORMS(Tensor, sub)
WEFT_DEFINE_SCALED_FORMS(Scalar, sub)

#define WEFT_DEFINE_OPERATOR(symbol, name) \
  Tensor operator symbol(const Scalar& a, const Tensor& b) { return ops::name(a, b); }
WEFT_DETAIL_OPERATORS(WEFT_DEFINE_OPERATOR)

Tensor Tensor::maximum(const Tensor& other) const {
  return ops::combine("maximum", Op::kMaximum, *this, other);
}
Tensor Tensor::minimum(const Tensor& other) const {
  return ops::combine("minimum", Op::kMinimum, *this, other);
}
Tensor pow(const Scalar& base, const Tensor& exponent) { return ops::pow(base, exponent); }
Tensor rsub(const Tensor& self, const Scalar& other) { return ops::sub(other, self); }

}  // namespace weft
