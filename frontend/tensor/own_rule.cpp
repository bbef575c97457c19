#include "frontend/tensor/own_rule.h"

#include <algorithm>

#include "frontend/autograd/custom_call.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

HistoryRef result_history(const HistoryRef& call, const Variable& result) {
  const Operation& stored = result.value->operation;
  HistoryRef history =
      HistoryRef::make(Operation{Op::kCustom, stored.dtype, stored.sizes, ResultNumber{}});
  history->edges.push_back({call, {}, kFloat32, {}});
  return history;
}

// To the tape it is a custom function of one output.
class RuleCall final : public detail::CustomCall {
 public:
  RuleCall(Variables operands, Variable result, GradientRule rule)
      : operands_(std::move(operands)), result_(std::move(result)), rule_(std::move(rule)) {}

  std::vector<Variable> backward(const HistoryRef& self,
                                 const std::map<size_t, Variable>& of_outputs) override {
    WEFT_CHECK(!operands_.empty(),
               "backward: the values that an op saved for its derivative were freed by an earlier "
               "backward pass. Pass retain_graph = true to that pass to go through a graph twice.");
    RuleInputs inputs{operands_, result_, of_outputs.at(0), 0};
    inputs.grad.is_complex = result_.is_complex;
    if (result_.value) inputs.result.history = result_history(self, result_);
    const RecordOn place(inputs.grad.value->device);
    std::vector<Variable> gradients(operands_.size());
    for (; inputs.position < gradients.size(); ++inputs.position) {
      if (operands_[inputs.position].history) gradients[inputs.position] = rule_(inputs).parts();
    }
    return gradients;
  }

  void release() override {
    operands_.clear();
    result_ = {};
  }

 private:
  Variables operands_;
  Variable result_;  // Without its history, which owns this call.
  GradientRule rule_;
};

}  // namespace

Variable with_rule(const Variable& value, Variables operands, Saves saves, GradientRule rule) {
  const auto is_tracked = [](const Variable& x) { return static_cast<bool>(x.history); };
  if (!GradMode::is_enabled() || std::ranges::none_of(operands, is_tracked))
    return value.detached();
  const HistoryRef call = HistoryRef::make(Operation{Op::kCustom, kFloat32});
  for (const Variable& operand : operands)
    call->edges.push_back({operand.history, {}, kFloat32, {}});
  Variable result{
      saves == Saves::kOperandsAndResult ? value.value : NodeRef(), {}, value.is_complex};
  call->call = std::make_shared<RuleCall>(std::move(operands), std::move(result), std::move(rule));
  // Behind a view, the result is named after its public op as any other is.
  return {value.value,
          view_history(result_history(call, value), Layout::contiguous(value.parts().sizes())),
          value.is_complex};
}

}  // namespace weft
