#include "frontend/tensor/own_rule.h"

#include <algorithm>

#include "frontend/autograd/own_derivative.h"
#include "frontend/ops/autocast.h"

namespace weft {

// To the tape it is a custom function of one output, which saves its operands and then its result.
Variable with_rule(const Variable& value, Variables operands, Saves saves, GradientRule rule) {
  const auto has_history = [](const Variable& x) { return static_cast<bool>(x.history); };
  if (!is_differentiating() || std::ranges::none_of(operands, has_history)) return value.detached();
  const Operation& stored = value.value->operation;
  OwnDerivative derivative{.outputs = {{Op::kCustom, stored.dtype, stored.sizes}}};
  absl::InlinedVector<HistoryRef, 3> sources;
  for (Variable& operand : operands) {
    sources.push_back(in_grad_mode(operand.history));
    derivative.saved.push_back({std::move(operand)});
  }
  if (saves == Saves::kOperandsAndResult) derivative.saved.push_back({value.detached(), 0});
  derivative.pull_back = [rule = std::move(rule), is_complex = value.is_complex](
                             const Variables& saved, const OwnDerivative::Gradients& of_outputs,
                             const std::vector<bool>& wanted) {
    RuleInputs inputs{{saved.begin(), saved.begin() + std::ssize(wanted)},
                      saved.size() > wanted.size() ? saved.back() : Variable(),
                      of_outputs.at(0),
                      0};
    inputs.grad.is_complex = is_complex;
    const RecordOn place(inputs.grad.value->device);
    const NoAutocast as_they_are;
    Variables gradients(wanted.size());
    for (; inputs.position < gradients.size(); ++inputs.position) {
      if (wanted[inputs.position]) gradients[inputs.position] = rule(inputs).parts();
    }
    return gradients;
  };
  const HistoryRef call = completed(call_history(sources, std::move(derivative)));
  // Behind a view, the result is named after its public op as any other is.
  return {value.value,
          view_history(part_history(call, 0, stored), Layout::contiguous(stored.sizes)),
          value.is_complex};
}

}  // namespace weft
