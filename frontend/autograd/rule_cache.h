// The rules of passes/transforms/, applied to an op's history. Each runs once for each op and set
// of types, and is then replayed (runtime/trace/recipe.h).
#pragma once
#include <span>

#include "frontend/tensor/variable.h"

namespace weft {

/// Asks for the gradient that an op passes to one of its operands. The fields are `Backward`'s.
struct RuleCase {
  History& history;
  int position = 0;
  const Variable& grad;
  std::span<const Variable> result_grads;
  int64_t start = 0;
};

/// Adds that gradient to `total`, which may have no value yet. Gives whether the rule read a value
/// that the history had saved, and throws if that has been freed.
bool add_operand_gradient(const RuleCase& asked, Variable& total);

/// The tangent of each of an op's results. An operand's may have no value.
Variables result_tangents(History& history, const Variables& of_operands);

}  // namespace weft
