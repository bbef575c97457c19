// A derivative that is a function, and not a row of the table: a user's `autograd::Function`, or an
// op's own rule. A `custom` history holds it, and each output's history is a part of that one.
#pragma once
#include <map>

#include "frontend/tensor/variable.h"

namespace weft {

struct OwnDerivative {
  /// By output, for those that got one. Like all the gradients here, they are of stored elements.
  using Gradients = std::map<size_t, Variable>;
  /// Gives a gradient for each operand. One that is not `wanted`, or is 0, may have no value.
  using PullBack = std::function<Variables(const Variables& saved, const Gradients& of_outputs,
                                           const std::vector<bool>& wanted)>;
  /// Gives a tangent for each output, from those of the operands.
  using PushForward = std::function<Variables(const Variables& saved, const Variables& tangents)>;

  /// An output's history would own this derivative, so it is made again from the output's number.
  struct Saved {
    Variable variable;
    std::optional<size_t> output;
  };

  /// `self` is the history that holds it.
  Variables gradients(const HistoryRef& self, const Gradients& of_outputs,
                      const std::vector<bool>& wanted) const;
  Variables tangents(const HistoryRef& self, const Variables& of_operands) const;
  void release();

  /// A user's function has one.
  std::string name;
  std::vector<Saved> saved;
  /// The dtype and sizes of each output as it is stored. One with no derivative has no floats.
  std::vector<Operation> outputs;
  PullBack pull_back;
  /// Without one, a tangent comes from the transpose of `pull_back`.
  PushForward push_forward;

 private:
  Variables saved_values(const HistoryRef& self) const;
  Variables transposed(const Variables& values, const Variables& of_operands) const;
};

/// The history of a call, not yet `completed`. A source may be null.
HistoryRef call_history(std::span<const HistoryRef> sources, OwnDerivative derivative);

}  // namespace weft
