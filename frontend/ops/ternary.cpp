// Element-wise ops of three operands.
#include "frontend/ops/arguments.h"
#include "frontend/ops/compose.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "weft/functions.h"

namespace weft {
namespace {

Tensor choose(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  WEFT_CHECK(condition.scalar_type() == kBool,
             "where: the condition is {}, not bool. Compare it with 0.", condition.scalar_type());
  const Operand mask = Operand::mask(condition);
  Broadcast call("where", {mask, if_true, if_false}, result_type({if_true, if_false}));
  return call.finish(elementwise(Op::kWhere, {call(mask), call(if_true), call(if_false)}));
}

// self + (value * a) op b
Tensor add_combined(const char* name, Op op, const Tensor& self, const Tensor& a, const Tensor& b,
                    const Scalar& value) {
  Broadcast call(name, {self, a, b}, result_type({self, a, b}));
  WEFT_CHECK(call.dtype() != kBool, "{}: not defined for bool", name);
  const Variable scaled = elementwise(Op::kMul, {call(value), call(a)});
  return call.finish(elementwise(Op::kAdd, {call(self), elementwise(op, {scaled, call(b)})}));
}

}  // namespace

Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  return choose(condition, if_true, if_false);
}
Tensor where(const Tensor& condition, const Tensor& if_true, const Scalar& if_false) {
  return choose(condition, if_true, if_false);
}
Tensor where(const Tensor& condition, const Scalar& if_true, const Tensor& if_false) {
  return choose(condition, if_true, if_false);
}
Tensor where(const Tensor& condition, const Scalar& if_true, const Scalar& if_false) {
  return choose(condition, if_true, if_false);
}

Tensor Tensor::addcmul(const Tensor& a, const Tensor& b, const Scalar& value) const {
  return add_combined("addcmul", Op::kMul, *this, a, b, value);
}

Tensor& Tensor::addcmul_(const Tensor& a, const Tensor& b, const Scalar& value) const {
  return in_place("addcmul_", *this, {a, b}, [&] { return addcmul(a, b, value); });
}

Tensor Tensor::addcdiv(const Tensor& a, const Tensor& b, const Scalar& value) const {
  WEFT_CHECK(a.is_floating_point() || b.is_floating_point(),
             "addcdiv: cannot divide {} by {}. Convert one with to(kFloat32).", a.scalar_type(),
             b.scalar_type());
  return add_combined("addcdiv", Op::kDiv, *this, a, b, value);
}

Tensor& Tensor::addcdiv_(const Tensor& a, const Tensor& b, const Scalar& value) const {
  return in_place("addcdiv_", *this, {a, b}, [&] { return addcdiv(a, b, value); });
}

Tensor Tensor::clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  WEFT_CHECK(min || max, "clamp: needs a min, a max or both");
  return as_one_op([&] {
    const Tensor raised = min ? clamp_min(*min) : *this;
    return max ? raised.clamp_max(*max) : raised;
  });
}

Tensor& Tensor::clamp_(const std::optional<Scalar>& min, const std::optional<Scalar>& max) const {
  return in_place("clamp_", *this, {}, [&] { return clamp(min, max); });
}

Tensor Tensor::masked_fill(const Tensor& mask, const Scalar& value) const {
  WEFT_CHECK(mask.scalar_type() == kBool,
             "masked_fill: the mask is {}, not bool. Compare it with 0.", mask.scalar_type());
  checked_literal("masked_fill", value, scalar_type());
  const Broadcast call("masked_fill", {*this, mask}, scalar_type());
  return make_tensor(
      elementwise(Op::kWhere, {call(Operand::mask(mask)), call(value), call(*this)}));
}

Tensor& Tensor::masked_fill_(const Tensor& mask, const Scalar& value) const {
  return in_place("masked_fill_", *this, {mask}, [&] { return masked_fill(mask, value); });
}

}  // namespace weft
