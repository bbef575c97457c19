#include "frontend/tensor/complex_rules.h"

#include <numbers>

#include "frontend/tensor/complex_math.h"
#include "frontend/tensor/own_rule.h"
#include "support/check.h"

namespace weft {
namespace {

Variable root(const Variable& z) { return z.map(Op::kSqrt); }

// At the points where the formula gives 0 * inf, the function is flat.
Variable times_slope_of_power(const Variable& g, const RuleInputs& in) {
  const Variable& base = in.operands[0];
  const Variable& exponent = in.operands[1];
  if (in.position == 0)
    return choose(exponent == 0, g.constant(0), g * (exponent * base.map(Op::kPow, exponent - 1)));
  const Variable is_flat = (base == 0) & (exponent.imag() == 0) & (0 <= exponent.real());
  return g * choose(is_flat, g.constant(0), in.result * base.map(Op::kLog));
}

Variable times_slope(Op op, const Variable& g, const RuleInputs& in) {
  const Variable& z = in.operands[0];
  const Variable& y = in.result;
  switch (op) {
    case Op::kSqrt: return g / (y + y);
    case Op::kExp: return g * y;
    case Op::kExp2: return g * y * std::numbers::ln2;
    case Op::kExpm1: return g * z.map(Op::kExp);
    case Op::kLog: return g / z;
    case Op::kLog2: return g / (z * std::numbers::ln2);
    case Op::kLog10: return g / (z * std::numbers::ln10);
    case Op::kLog1p: return g / (z + 1);
    case Op::kSigmoid: return g * ((1 - y) * y);
    case Op::kSinh: return g * z.map(Op::kCosh);
    case Op::kCosh: return g * z.map(Op::kSinh);
    case Op::kTanh: return g * (1 - y * y);
    case Op::kSin: return g * z.map(Op::kCos);
    case Op::kCos: return g * -z.map(Op::kSin);
    case Op::kTan: return g * (1 + y * y);
    case Op::kAsin: return g / root(-(z * z) + 1);
    case Op::kAcos: return -g / root(-(z * z) + 1);
    case Op::kAtan: return g / (z * z + 1);
    case Op::kAsinh: return g / root(z * z + 1);
    case Op::kAcosh: return g / (root(z + 1) * root(z - 1));
    case Op::kAtanh: return g / (1 - z * z);
    case Op::kDiv: return in.position == 0 ? g / in.operands[1] : -g * (y / in.operands[1]);
    case Op::kPow: return times_slope_of_power(g, in);
    default: WEFT_BUG("{} has no complex derivative", op);
  }
}

}  // namespace

// A gradient is multiplied by the conjugate of the slope.
Variable with_complex_rule(Op op, const Variable& result, Variables operands) {
  return with_rule(
      result, std::move(operands), Saves::kOperandsAndResult,
      [op](const RuleInputs& in) { return conjugate(times_slope(op, conjugate(in.grad), in)); });
}

}  // namespace weft
