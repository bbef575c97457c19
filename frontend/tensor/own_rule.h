// Ops with a derivative of their own. The chain rule through a formula is exact on paper, but it
// can overflow, cancel or multiply 0 by an infinity on the way to a gradient that does none of it.
#pragma once
#include <functional>

#include "frontend/tensor/variable.h"

namespace weft {

/// What a rule is given. All have their histories, so the rule can be differentiated again.
struct RuleInputs {
  Variables operands;
  Variable result;           ///< Only with `Saves::kOperandsAndResult`.
  Variable grad;             ///< The gradient of the result.
  size_t position;           ///< The operand whose gradient is asked for.
  mutable Variables shared;  ///< Whatever the rule keeps from one position for the next.
};

/// Gives a gradient of the operand's shape and dtype, or no value if the operand gets none.
using GradientRule = std::function<Variable(const RuleInputs&)>;

enum class Saves : uint8_t { kOperands, kOperandsAndResult };

/// `value` as a function of `operands` whose derivative is `rule`. Any history of its own is
/// dropped.
Variable with_rule(const Variable& value, Variables operands, Saves saves, GradientRule rule);

}  // namespace weft
