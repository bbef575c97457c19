#include "passes/autodiff/fold_rules.h"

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

  // What some zeros multiply to, given their count and their sum.
  static Value product_of_zeros(Value count, Value sum) {
    return where(equals(count, 1), sum, cast(count < 1, sum.dtype()));
  }

  // `across(op, v)` gives each factor the sum or product of v over its set of factors.
  Value product_of_others(const auto& across) const {
    return across(Op::kProd, non_zeros) / non_zeros *
           product_of_zeros(across(Op::kSum, is_zero) - is_zero, across(Op::kSum, zeros) - zeros);
  }
};

}  // namespace

Value sum_rule(const Backward& b) { return expand(b.grad, b.operand_type(0).shape); }

Value prod_rule(const Backward& b) {
  return sum_rule(b) * Factors(b.operand(0)).product_of_others([&](Op op, Value x) {
    return reduce_across(op, x, b.node().axes);
  });
}

// A tie shares the gradient.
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
  const Value for_zeros = sum_onwards(b, weight * Factors::product_of_zeros(count - 1, sum)) -
                          x.zeros * sum_onwards(b, weight * indicator(b, equals(count, 2)));
  return where(equals(x.is_zero, 1), for_zeros,
               sum_onwards(b, weight * Factors::product_of_zeros(count, sum)) / x.non_zeros);
}

Value scatter_add_rule(const Backward& b) {
  return b.position == 0 ? b.grad : along(b, Op::kGather, {b.grad, b.operand(1)});
}

Value scatter_mul_rule(const Backward& b) {
  const Value index = b.operand(1);
  const auto collect = [&](Op op, Value x) {
    return op == Op::kSum ? along(b, Op::kScatterAdd, {constant_like(b.grad, 0), index, x})
                          : along(b, Op::kScatterMul, {constant_like(b.grad, 1), index, x});
  };
  if (b.position == 0) return b.grad * collect(Op::kProd, b.operand(2));
  return along(b, Op::kGather, {b.grad * b.operand(0), index}) *
         Factors(b.operand(2)).product_of_others([&](Op op, Value x) {
           return along(b, Op::kGather, {collect(op, x), index});
         });
}

Value scatter_extremum_rule(const Backward& b) {
  const Value index = b.operand(1);
  const Value stays = indicator(b, equals(b.operand(0), b.result()));
  const Value wins = indicator(b, equals(b.operand(2), along(b, Op::kGather, {b.result(), index})));
  const Value share = b.grad / along(b, Op::kScatterAdd, {stays, index, wins});
  return b.position == 0 ? stays * share : wins * along(b, Op::kGather, {share, index});
}

}  // namespace weft
