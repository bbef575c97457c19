// Applying a derivative rule to the trace.
//
// A rule builds IR with symbolic types, which takes several times as long as recording its ops. But
// what it builds depends only on the op and the types around it, and programs repeat those. So each
// thread runs a rule once for each such case, and from then on replays the steps that it took:
//
//     tanh of f32[8, 8]  ->  %0 = grad  %1 = result  %2 = mul %1, %1  %3 = constant 1 ...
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

}  // namespace weft
