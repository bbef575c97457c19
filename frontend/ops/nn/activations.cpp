// The activations of neural networks. A branch that is not taken is fed a harmless
// number, since its gradient of 0 times an overflow would be NaN.
#include <numbers>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/nn/logistic.h"
#include "frontend/tensor/own_rule.h"

namespace weft {
namespace {

Tensor activate(const Tensor& x, absl::FunctionRef<Variable(const Variable&)> formula) {
  require_floats(x);
  Broadcast call({x});
  return call.finish(formula(call(x)));
}

using Function = Variable (*)(const Variable&);

Tensor activate(const Tensor& self, Function function, Function slope) {
  return activate(self, [&](const Variable& x) {
    return with_rule(function(x.detached()), {x}, Saves::kOperands,
                     [slope](const RuleInputs& in) { return in.grad * slope(in.operands[0]); });
  });
}

// GELU is x * (1 + gate(x)) / 2, where the gate is an erf or a tanh that is close to it.
constexpr double kRootHalf = std::numbers::sqrt2 / 2;
constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715;

Variable erf_gate(const Variable& x) { return (x * kRootHalf).map(Op::kErf); }
Variable tanh_gate(const Variable& x) {
  return (kRootTwoOverPi * (x + kCubic * (x * x * x))).map(Op::kTanh);
}

Variable exact_gelu(const Variable& x) { return 0.5 * x * (1 + erf_gate(x)); }
Variable exact_gelu_slope(const Variable& x) {
  return 0.5 * (1 + erf_gate(x)) + x * (x * x * -0.5).map(Op::kExp) * (kRootTwoOverPi / 2);
}

Variable tanh_gelu(const Variable& x) { return 0.5 * x * (1 + tanh_gate(x)); }
Variable tanh_gelu_slope(const Variable& x) {
  const Variable gate = tanh_gate(x);
  const Variable inner_slope = kRootTwoOverPi + 3 * kCubic * kRootTwoOverPi * (x * x);
  return 0.5 * (1 + gate + x * (1 - gate * gate) * inner_slope);
}

Variable silu_slope(const Variable& x) {
  const Variable gate = x.map(Op::kSigmoid);
  return gate * (1 + x * (1 - gate));
}

Variable log_sigmoid_slope(const Variable& x) {
  const Logistic logistic(x);
  return logistic.opposite_share() / logistic.total();
}

}  // namespace

Tensor NnOps::gelu(const Tensor& self, std::string_view approximate) {
  WEFT_CHECK(approximate == "none" || approximate == "tanh",
             R"(approximate is "{}"; it must be "none" or "tanh")", approximate);
  return approximate == "none" ? activate(self, exact_gelu, exact_gelu_slope)
                               : activate(self, tanh_gelu, tanh_gelu_slope);
}

Tensor NnOps::silu(const Tensor& self) {
  if (self.is_complex()) return self * sigmoid(self);
  return activate(self, [](const Variable& x) { return x * x.map(Op::kSigmoid); }, silu_slope);
}

Tensor NnOps::log_sigmoid(const Tensor& self) {
  return activate(
      self, [](const Variable& x) { return Logistic(x).log_sigmoid(); }, log_sigmoid_slope);
}

Tensor NnOps::leaky_relu(const Tensor& self, const Scalar& negative_slope) {
  return activate(
      self, [&](const Variable& x) { return choose(0 < x, x, x * x.scalar(negative_slope)); });
}

Tensor NnOps::elu(const Tensor& self, const Scalar& alpha) {
  return activate(self, [&](const Variable& x) {
    const Variable is_low = x <= 0;
    return choose(is_low, choose(is_low, x, x.constant(0)).map(Op::kExpm1) * x.scalar(alpha), x);
  });
}

Tensor NnOps::softplus(const Tensor& self, const Scalar& beta, const Scalar& threshold) {
  return activate(self, [&](const Variable& x) {
    const Variable scaled = x * x.scalar(beta);
    const Variable is_linear = x.scalar(threshold) < scaled;
    const Variable bend = choose(is_linear, x.constant(0), scaled).map(Op::kExp).map(Op::kLog1p);
    return choose(is_linear, x, bend / x.scalar(beta));
  });
}

// Unlike `clamp`, it has no gradient at the bounds.
Tensor NnOps::hardtanh(const Tensor& self, const Scalar& min_val, const Scalar& max_val) {
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  WEFT_CHECK_AS(ValueError, min_val.toDouble() <= max_val.toDouble(),
                "min_val is {}, which is above max_val, {}", min_val, max_val);
  WEFT_CHECK(self.scalar_type() != kUInt8 || min_val.toLong() >= 0,
             "min_val is {}, which is no uint8", min_val);
  Broadcast call({self});
  const Variable x = call(self);
  const Variable low = call(min_val);
  const Variable high = call(max_val);
  // Each of these is one instruction. At a bound, the gradient is 0.
  const Variable raised = choose(x.detached() < low, low, x.detached());
  const Variable value = choose(high < raised, high, raised);
  return call.finish(x.history
                         ? value.with_gradient_of(choose(x <= low, low, choose(high <= x, high, x)))
                         : value);
}

}  // namespace weft
