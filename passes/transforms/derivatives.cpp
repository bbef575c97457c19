#include "passes/transforms/derivatives.h"

#include <numbers>

#include "ir/routines/routine.h"
#include "passes/transforms/fold_rules.h"
#include "passes/transforms/layout_rules.h"

namespace weft {
namespace {

Value zero(const Backward& b) { return constant_like(b.grad, 0); }
Value indicator(const Backward& b, Value condition) { return cast(condition, b.grad.dtype()); }
Value square(Value x) { return x * x; }
Value root(Value x) { return apply(Op::kSqrt, {x}); }
Value sum_across(const Backward& b, Value x) { return reduce_across(Op::kSum, x, b.node().axes); }

Value identity_rule(const Backward& b) { return b.grad; }
Value cast_rule(const Backward& b) { return cast(b.grad, b.operand_type(0).dtype); }
Value neg_rule(const Backward& b) { return -b.grad; }
Value sqrt_rule(const Backward& b) { return b.grad / (2 * b.result()); }
Value exp_rule(const Backward& b) { return b.grad * b.result(); }
Value expm1_rule(const Backward& b) { return b.grad * apply(Op::kExp, {b.operand(0)}); }
Value log_rule(const Backward& b) { return b.grad / b.operand(0); }
Value log1p_rule(const Backward& b) { return b.grad / (b.operand(0) + 1); }
Value sin_rule(const Backward& b) { return b.grad * apply(Op::kCos, {b.operand(0)}); }
Value cos_rule(const Backward& b) { return b.grad * -apply(Op::kSin, {b.operand(0)}); }
Value exp2_rule(const Backward& b) { return b.grad * b.result() * std::numbers::ln2; }
Value log2_rule(const Backward& b) { return b.grad / (b.operand(0) * std::numbers::ln2); }
Value log10_rule(const Backward& b) { return b.grad / (b.operand(0) * std::numbers::ln10); }
Value asin_rule(const Backward& b) { return b.grad / root(1 - square(b.operand(0))); }
Value acos_rule(const Backward& b) { return -asin_rule(b); }
Value atan_rule(const Backward& b) { return b.grad / (square(b.operand(0)) + 1); }
Value sinh_rule(const Backward& b) { return b.grad * apply(Op::kCosh, {b.operand(0)}); }
Value cosh_rule(const Backward& b) { return b.grad * apply(Op::kSinh, {b.operand(0)}); }
Value asinh_rule(const Backward& b) { return b.grad / root(square(b.operand(0)) + 1); }
Value acosh_rule(const Backward& b) { return b.grad / root(square(b.operand(0)) - 1); }
Value atanh_rule(const Backward& b) { return b.grad / (1 - square(b.operand(0))); }
Value sub_rule(const Backward& b) { return b.position == 0 ? b.grad : -b.grad; }
Value mul_rule(const Backward& b) { return b.grad * b.operand(1 - b.position); }

// These are phrased in the result, so the backward graph does not keep the operand alive.
Value tan_rule(const Backward& b) { return b.grad * (1 + square(b.result())); }
Value tanh_rule(const Backward& b) { return b.grad * (1 - square(b.result())); }
Value sigmoid_rule(const Backward& b) { return b.grad * (1 - b.result()) * b.result(); }

Value abs_rule(const Backward& b) {
  const Value x = b.operand(0);
  return b.grad * (indicator(b, 0 < x) - indicator(b, x < 0));
}

Value erf_rule(const Backward& b) {
  return 2 * std::numbers::inv_sqrtpi * apply(Op::kExp, {-square(b.operand(0))}) * b.grad;
}

// Both are given a slope of 0 at the origin.
Value over_radius(Value x, Value radius) {
  return x / where(equals(radius, 0), constant_like(radius, 1), radius);
}

Value hypot_rule(const Backward& b) {
  return b.grad * over_radius(b.operand(b.position), b.result());
}

Value atan2_rule(const Backward& b) {
  const Value other = b.position == 0 ? b.operand(1) : -b.operand(0);
  return b.grad * over_radius(other, square(b.operand(0)) + square(b.operand(1)));
}

// Dividing twice avoids the overflow of the divisor's square.
Value div_rule(const Backward& b) {
  const Value divisor = b.operand(1);
  return b.position == 0 ? b.grad / divisor : -b.grad * (b.operand(0) / divisor / divisor);
}

Value fmod_rule(const Backward& b) {
  return b.position == 0 ? b.grad : -b.grad * apply(Op::kTrunc, {b.operand(0) / b.operand(1)});
}

// At the points where the formula gives 0 * inf, the function is flat.
Value pow_rule(const Backward& b) {
  const Value base = b.operand(0);
  const Value exponent = b.operand(1);
  if (b.position == 0) {
    return where(equals(exponent, 0), zero(b),
                 b.grad * (exponent * apply(Op::kPow, {base, exponent - 1})));
  }
  return b.grad *
         where(equals(base, 0) & (0 <= exponent), zero(b), b.result() * apply(Op::kLog, {base}));
}

// A tie shares the gradient.
Value extremum_rule(const Backward& b) {
  const Value own = b.operand(b.position);
  const Value other = b.operand(1 - b.position);
  const Value loses = b.node().op == Op::kMaximum ? own < other : other < own;
  return where(loses, zero(b), where(equals(own, other), b.grad * 0.5, b.grad));
}

Value where_rule(const Backward& b) {
  return b.position == 1 ? where(b.operand(0), b.grad, zero(b))
                         : where(b.operand(0), zero(b), b.grad);
}

// The three ops are the partial derivatives of one sum, so each has the other two as its own.
Value conv_rule(const Backward& b) {
  const ConvDims& conv_dims = b.node().conv_dims;
  return b.position == 0 ? apply(Op::kConvInput, {b.grad, b.operand(1)}, conv_dims)
                         : apply(Op::kConvWeight, {b.operand(0), b.grad}, conv_dims);
}

Value conv_input_rule(const Backward& b) {
  return apply(b.position == 0 ? Op::kConv : Op::kConvWeight, {b.grad, b.operand(1 - b.position)},
               b.node().conv_dims);
}

Value conv_weight_rule(const Backward& b) {
  return apply(b.position == 0 ? Op::kConvInput : Op::kConv, {b.operand(1 - b.position), b.grad},
               b.node().conv_dims);
}

Value softmax_rule(const Backward& b) {
  return b.result() * (b.grad - sum_across(b, b.grad * b.result()));
}

Value log_softmax_rule(const Backward& b) {
  return b.grad - apply(Op::kExp, {b.result()}) * sum_across(b, b.grad);
}

struct Row {
  constexpr Row(Op op, Value (*rule)(const Backward&), std::array<Saved, 3> saves = {})
      : op(op), derivative{rule, saves} {}

  Op op;
  Derivative derivative;
};

constexpr auto kRows = std::to_array<Row>({
    {Op::kCast, cast_rule},
    {Op::kNeg, neg_rule},
    {Op::kAbs, abs_rule, {kSavesFirst}},
    {Op::kFloor, zero},
    {Op::kCeil, zero},
    {Op::kRound, zero},
    {Op::kTrunc, zero},
    {Op::kSqrt, sqrt_rule, {kSavesResult}},
    {Op::kExp, exp_rule, {kSavesResult}},
    {Op::kLog, log_rule, {kSavesFirst}},
    {Op::kTanh, tanh_rule, {kSavesResult}},
    {Op::kErf, erf_rule, {kSavesFirst}},
    {Op::kSin, sin_rule, {kSavesFirst}},
    {Op::kCos, cos_rule, {kSavesFirst}},
    {Op::kTan, tan_rule, {kSavesResult}},
    {Op::kExpm1, expm1_rule, {kSavesFirst}},
    {Op::kLog1p, log1p_rule, {kSavesFirst}},
    {Op::kExp2, exp2_rule, {kSavesResult}},
    {Op::kLog2, log2_rule, {kSavesFirst}},
    {Op::kLog10, log10_rule, {kSavesFirst}},
    {Op::kAsin, asin_rule, {kSavesFirst}},
    {Op::kAcos, acos_rule, {kSavesFirst}},
    {Op::kAtan, atan_rule, {kSavesFirst}},
    {Op::kSinh, sinh_rule, {kSavesFirst}},
    {Op::kCosh, cosh_rule, {kSavesFirst}},
    {Op::kAsinh, asinh_rule, {kSavesFirst}},
    {Op::kAcosh, acosh_rule, {kSavesFirst}},
    {Op::kAtanh, atanh_rule, {kSavesFirst}},
    {Op::kAtan2, atan2_rule, {kSavesBoth, kSavesBoth}},
    {Op::kHypot, hypot_rule, {kSavesFirst | kSavesResult, kSavesSecond | kSavesResult}},
    {Op::kAdd, identity_rule},
    {Op::kSub, sub_rule},
    {Op::kMul, mul_rule, {kSavesSecond, kSavesFirst}},
    {Op::kDiv, div_rule, {kSavesSecond, kSavesBoth}},
    {Op::kFmod, fmod_rule, {0, kSavesBoth}},
    {Op::kPow, pow_rule, {kSavesBoth, kSavesBoth | kSavesResult}},
    {Op::kMaximum, extremum_rule, {kSavesBoth, kSavesBoth}},
    {Op::kMinimum, extremum_rule, {kSavesBoth, kSavesBoth}},
    {Op::kWhere, where_rule, {0, kSavesFirst, kSavesFirst}},
    {Op::kView, view_rule},
    {Op::kContiguous, identity_rule},
    {Op::kPacked, identity_rule},
    {Op::kUnpacked, identity_rule},
    {Op::kSum, sum_rule},
    {Op::kDot, sum_rule},
    {Op::kProd, prod_rule, {kSavesFirst}},
    {Op::kAmax, reduced_extremum_rule, {kSavesFirst | kSavesResult}},
    {Op::kAmin, reduced_extremum_rule, {kSavesFirst | kSavesResult}},
    {Op::kUpdate, update_rule},
    {Op::kCumsum, cumsum_rule},
    {Op::kCumprod, cumprod_rule, {kSavesFirst}},
    {Op::kScatter, scatter_rule, {kSavesSecond, 0, kSavesSecond}},
    {Op::kScatterAdd, scatter_add_rule, {0, 0, kSavesSecond}},
    {Op::kScatterMul, scatter_mul_rule, {kSavesAll, 0, kSavesAll}},
    {Op::kScatterMax,
     scatter_extremum_rule,
     {kSavesAll | kSavesResult, 0, kSavesAll | kSavesResult}},
    {Op::kScatterMin,
     scatter_extremum_rule,
     {kSavesAll | kSavesResult, 0, kSavesAll | kSavesResult}},
    {Op::kGather, gather_rule, {kSavesSecond}},
    {Op::kResult, identity_rule},
    {Op::kConv, conv_rule, {kSavesSecond, kSavesFirst}},
    {Op::kConvInput, conv_input_rule, {kSavesSecond, kSavesFirst}},
    {Op::kConvWeight, conv_weight_rule, {kSavesSecond, kSavesFirst}},
    {Op::kCat, cat_rule},
    {Op::kSigmoid, sigmoid_rule, {kSavesResult}},
    {Op::kSoftmax, softmax_rule, {kSavesResult}},
    {Op::kLogSoftmax, log_softmax_rule, {kSavesResult}},
    {Op::kChecked, identity_rule},
});

constexpr auto kDerivatives = [] {
  std::array<Derivative, kOpTable.size()> by_op{};
  for (const Row& row : kRows) by_op[static_cast<size_t>(row.op)] = row.derivative;
  return by_op;
}();

}  // namespace

const Derivative* find_derivative(Op op) {
  const Derivative& found =
      is_routine(op) ? *routine_rules(op).derivative : kDerivatives[static_cast<size_t>(op)];
  return found.rule != nullptr ? &found : nullptr;
}

Value operand_gradient(Backward b) {
  const ScalarType dtype = b.grad.dtype();
  b.grad = b.widen(b.grad);
  const Value gradient = find_derivative(b.node().op)->rule(b);
  return b.grad.dtype() == dtype ? gradient : cast(gradient, dtype);
}

}  // namespace weft
