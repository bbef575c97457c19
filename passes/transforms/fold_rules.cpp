#include "passes/transforms/fold_rules.h"

#include <cmath>

namespace weft {
namespace {

Value along(const Backward& b, Op op, const std::vector<Value>& operands) {
  return apply(op, operands, b.node().axes);
}

Value indicator(const Backward& b, Value condition) { return cast(condition, b.grad.dtype()); }

// The sum of each element and all that follow it.
Value sum_onwards(const Backward& b, Value x) {
  const Window backwards = Window::dense(x.shape()).flipped(b.node().dim());
  return view(along(b, Op::kCumsum, {view(x, backwards)}), backwards);
}

// The product of a factor's companions is `result / x` only where nothing is 0, so zeros are set
// aside. `zeros` is 0 everywhere too, but its gradient keeps second derivatives right.
struct Factors {
  Value is_zero, non_zeros, zeros;

  explicit Factors(Value x)
      : is_zero(cast(equals(x, 0), x.dtype())),
        non_zeros(where(equals(x, 0), constant_like(x, 1), x)),
        zeros(where(equals(x, 0), x, constant_like(x, 0))) {}

  // `product` times `zero`, which is 0 even if the product has overflowed.
  static Value times_zero(Value product, Value zero) {
    return where(apply(Op::kAbs, {product}) < INFINITY, product, constant_like(product, 0)) * zero;
  }

  // `product` times some zeros, given their count and their sum.
  static Value times_zeros(Value product, Value count, Value sum) {
    const Value zero = where(equals(count, 1), sum, constant_like(sum, 0));
    return where(count < 1, product, times_zero(product, zero));
  }

  // `weight` times each factor's companions. `across(op, v)` gives each factor the sum or product
  // of v over its set of factors.
  Value times_others(Value weight, const auto& across) const {
    return times_zeros(weight * (across(Op::kProd, non_zeros) / non_zeros),
                       across(Op::kSum, is_zero) - is_zero, across(Op::kSum, zeros) - zeros);
  }
};

}  // namespace

Value sum_rule(const Backward& b) { return expand(b.grad, b.operand_type(0).shape); }

Value prod_rule(const Backward& b) {
  return Factors(b.operand(0)).times_others(sum_rule(b), [&](Op op, Value x) {
    return reduce_across(op, x, b.node().axes);
  });
}

// A tie shares the gradient. As in PyTorch's `amax`, one that is not finite gives the others NaN.
Value reduced_extremum_rule(const Backward& b) {
  const Shape& shape = b.operand_type(0).shape;
  const Value wins = indicator(b, equals(b.operand(0), expand(b.result(), shape)));
  return expand(b.grad / along(b, Op::kSum, {wins}), shape) * wins;
}

Value cumsum_rule(const Backward& b) { return sum_onwards(b, b.grad); }

// An element is a factor of each result from its own on. A zero sees one zero fewer than they hold.
Value cumprod_rule(const Backward& b) {
  const Factors x(b.operand(0));
  const Value weight = b.grad * along(b, Op::kCumprod, {x.non_zeros});
  const Value count = along(b, Op::kCumsum, {x.is_zero});
  const Value sum = along(b, Op::kCumsum, {x.zeros});
  const Value with_two = sum_onwards(b, where(equals(count, 2), weight, constant_like(weight, 0)));
  const Value for_zeros = sum_onwards(b, Factors::times_zeros(weight, count - 1, sum)) -
                          Factors::times_zero(with_two, x.zeros);
  return where(equals(x.is_zero, 1), for_zeros,
               sum_onwards(b, Factors::times_zeros(weight, count, sum)) / x.non_zeros);
}

Value scatter_add_rule(const Backward& b) {
  return b.position == 0 ? b.grad : along(b, Op::kGather, {b.grad, b.operand(1)});
}

Value scatter_mul_rule(const Backward& b) {
  const Value index = b.operand(1);
  if (b.position == 0)
    return b.grad * along(b, Op::kScatterMul, {constant_like(b.grad, 1), index, b.operand(2)});
  // The product starts from the target, as the result's does, so it is in range if that is.
  const auto across = [&](Op op, Value x) {
    const Value collected = op == Op::kSum
                                ? along(b, Op::kScatterAdd, {constant_like(b.grad, 0), index, x})
                                : along(b, Op::kScatterMul, {b.operand(0), index, x});
    return along(b, Op::kGather, {collected, index});
  };
  return Factors(b.operand(2)).times_others(along(b, Op::kGather, {b.grad, index}), across);
}

Value scatter_extremum_rule(const Backward& b) {
  const Value index = b.operand(1);
  const Value stays = indicator(b, equals(b.operand(0), b.result()));
  const Value wins = indicator(b, equals(b.operand(2), along(b, Op::kGather, {b.result(), index})));
  const Value share = b.grad / along(b, Op::kScatterAdd, {stays, index, wins});
  return b.position == 0 ? stays * share : wins * along(b, Op::kGather, {share, index});
}

}  // namespace weft
