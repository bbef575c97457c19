// Element-wise ops that compare, select or do logic.
#include <cmath>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/elementwise/generated/definitions.h"
#include "frontend/ops/indexing/generated/definitions.h"
#include "frontend/ops/write.h"
#include "weft/autograd.h"
#include "weft/generated/reductions.h"

namespace weft {
namespace {

Tensor combine(Op op, const Operand& a, const Operand& b, std::optional<ScalarType> dtype = {}) {
  Broadcast call({a, b}, dtype ? *dtype : result_type({a, b}));
  const Variable first = call(a);
  return call.finish(first.map(op, call(b)));
}

// `a > b` is `b < a`, but its strides still follow a's first.
Tensor compare_swapped(Op op, const Operand& a, const Operand& b) {
  Broadcast call({a, b});
  const Variable first = call(a);
  return call.finish(call(b).map(op, first));
}

Tensor on_bits(Op op, const Operand& a, const Operand& b) {
  check_some_tensor(a, b);
  return combine(op, a, b);
}

Tensor shift(Op op, const Operand& a, const Operand& b) {
  WEFT_CHECK(result_type({a, b}) != kBool, "not defined for bool");
  return on_bits(op, a, b);
}

// A number takes no part of the gradient, and x has none where it meets one. A NaN on either side
// is the result.
Variable bounded(const Broadcast& call, const Variable& x, const Operand& bound, bool from_below) {
  const Variable limit = call(bound);
  if (bound.tensor() == nullptr) check_fits(bound.number(), call.dtype());
  Variable result = x.map(from_below ? Op::kMaximum : Op::kMinimum, limit);
  if (bound.tensor() != nullptr || !result.history) return result;
  return choose(from_below ? limit < x : x < limit, x, result.detached());
}

void check_mask(const Tensor& mask) {
  WEFT_CHECK(mask.scalar_type() == kBool, "the mask is {}, not bool. Compare it with 0.",
             mask.scalar_type());
}

}  // namespace

Tensor ElementwiseOps::eq(const Tensor& self, const Operand& other) {
  return combine(Op::kEq, self, other);
}
Tensor ElementwiseOps::ne(const Tensor& self, const Operand& other) {
  return combine(Op::kNe, self, other);
}
Tensor ElementwiseOps::lt(const Tensor& self, const Operand& other) {
  return combine(Op::kLt, self, other);
}
Tensor ElementwiseOps::le(const Tensor& self, const Operand& other) {
  return combine(Op::kLe, self, other);
}
Tensor ElementwiseOps::gt(const Tensor& self, const Operand& other) {
  return compare_swapped(Op::kLt, self, other);
}
Tensor ElementwiseOps::ge(const Tensor& self, const Operand& other) {
  return compare_swapped(Op::kLe, self, other);
}

Tensor ElementwiseOps::logical_and(const Tensor& self, const Tensor& other) {
  return combine(Op::kAnd, self, other, kBool);
}
Tensor ElementwiseOps::logical_or(const Tensor& self, const Tensor& other) {
  return combine(Op::kOr, self, other, kBool);
}
Tensor ElementwiseOps::logical_xor(const Tensor& self, const Tensor& other) {
  return combine(Op::kXor, self, other, kBool);
}
Tensor ElementwiseOps::bitwise_and(const Operand& self, const Operand& other) {
  return on_bits(Op::kAnd, self, other);
}
Tensor ElementwiseOps::bitwise_or(const Operand& self, const Operand& other) {
  return on_bits(Op::kOr, self, other);
}
Tensor ElementwiseOps::bitwise_xor(const Operand& self, const Operand& other) {
  return on_bits(Op::kXor, self, other);
}
Tensor ElementwiseOps::bitwise_left_shift(const Operand& self, const Operand& other) {
  return shift(Op::kShl, self, other);
}
Tensor ElementwiseOps::bitwise_right_shift(const Operand& self, const Operand& other) {
  return shift(Op::kShr, self, other);
}

Tensor ElementwiseOps::maximum(const Tensor& self, const Tensor& other) {
  return combine(Op::kMaximum, self, other);
}
Tensor ElementwiseOps::minimum(const Tensor& self, const Tensor& other) {
  return combine(Op::kMinimum, self, other);
}
Tensor ElementwiseOps::max(const Tensor& self, const Tensor& other) { return maximum(self, other); }
Tensor ElementwiseOps::min(const Tensor& self, const Tensor& other) { return minimum(self, other); }

Tensor ElementwiseOps::clamp(const Tensor& self, const std::optional<Operand>& min,
                             const std::optional<Operand>& max) {
  WEFT_CHECK(min || max, "needs a min, a max or both");
  Broadcast call({self, min ? *min : *max, max ? *max : *min});
  Variable x = call(self);
  if (min) x = bounded(call, x, *min, true);
  return call.finish(max ? bounded(call, x, *max, false) : x);
}

Tensor ElementwiseOps::clamp_min(const Tensor& self, const Operand& min) {
  return clamp(self, min);
}
Tensor ElementwiseOps::clamp_max(const Tensor& self, const Operand& max) {
  return clamp(self, {}, max);
}

Tensor IndexingOps::where(const Tensor& condition, const Operand& self, const Operand& other) {
  if (condition.scalar_type() != kUInt8) check_mask(condition);
  Broadcast call({condition, self, other}, result_type({self, other}), &condition);
  const Variable mask = read(condition).cast(kBool).expand(call.sizes());
  const Variable if_true = call(self);
  return call.finish(choose(mask, if_true, call(other)));
}

Tensor IndexingOps::masked_fill(const Tensor& self, const Tensor& mask, const Operand& value) {
  check_mask(mask);
  const Dims sizes = broadcast_sizes(self.sizes(), mask.sizes());
  const Variable filling = fill_value(value, self.scalar_type(), sizes);
  return make_tensor(choose(read(mask).expand(sizes), filling, read(self).expand(sizes)));
}

Tensor ElementwiseOps::isclose(const Tensor& self, const Tensor& other, double rtol, double atol,
                               bool equal_nan) {
  check_same_dtype(self, other);
  WEFT_CHECK(rtol >= 0 && atol >= 0, "rtol is {} and atol {}, but neither can be negative", rtol,
             atol);
  const NoGradGuard no_grad;
  const ScalarType dtype = float_type(self.scalar_type());
  const Tensor error = (self.to(dtype) - other.to(dtype)).abs();
  const Tensor close =
      (self == other) | (error.isfinite() & (error <= atol + (rtol * other.to(dtype)).abs()));
  return equal_nan ? close | (self.isnan() & other.isnan()) : close;
}

bool ElementwiseOps::allclose(const Tensor& self, const Tensor& other, double rtol, double atol,
                              bool equal_nan) {
  return isclose(self, other, rtol, atol, equal_nan).all().item<bool>();
}

bool ElementwiseOps::equal(const Tensor& self, const Tensor& other) {
  return self.sizes() == other.sizes() && eq(self, other).all().item<bool>();
}

bool ElementwiseOps::is_nonzero(const Tensor& self) {
  WEFT_CHECK(self.numel() == 1,
             "the truth of a tensor of shape {} is ambiguous. Use any() or all().", self.sizes());
  return self.item<bool>();
}

}  // namespace weft
