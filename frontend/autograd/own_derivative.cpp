#include "frontend/autograd/own_derivative.h"

#include "frontend/autograd/tape.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {

Variables OwnDerivative::saved_values(const HistoryRef& self) const {
  WEFT_CHECK(pull_back,
             "{}: the saved tensors were freed by an earlier backward pass. Pass retain_graph = "
             "true to that pass to go through a graph twice.",
             name.empty() ? "backward" : name);
  Variables values;
  for (auto [variable, output] : saved) {
    variable.value = self->recall(variable.value);
    if (output) variable.history = part_history(self, static_cast<int>(*output), outputs[*output]);
    values.push_back(std::move(variable));
  }
  return values;
}

Variables OwnDerivative::gradients(const HistoryRef& self, const Gradients& of_outputs,
                                   const std::vector<bool>& wanted) const {
  const Variables values = saved_values(self);
  return pull_back(values, of_outputs, wanted);
}

Variables OwnDerivative::tangents(const HistoryRef& self, const Variables& of_operands) const {
  Variables values = saved_values(self);
  for (Variable& value : values) value.history = in_grad_mode(value.history);
  return push_forward ? push_forward(values, of_operands) : transposed(values, of_operands);
}

// The gradients are linear in those of the outputs, for which zeros stand in. Nothing reads the
// values that follow from the zeros, so they are never computed.
Variables OwnDerivative::transposed(const Variables& values, const Variables& of_operands) const {
  const uint64_t epoch = ++transform_count;
  Gradients stand_ins;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Operation& type = outputs[k];
    if (isFloatingType(type.dtype))
      stand_ins[k] = {constant(type.dtype, type.sizes, 0).value,
                      HistoryRef::make(Operation{Op::kInput, type.dtype, type.sizes})};
  }
  std::vector<bool> wanted;
  for (const Variable& tangent : of_operands) wanted.push_back(static_cast<bool>(tangent.value));
  const Variables found = [&] {
    const AutoGradMode tracked(true);
    return pull_back(values, stand_ins, wanted);
  }();
  std::vector<HistoryRef> roots;
  Variables seeds;
  for (size_t k = 0; k < wanted.size(); ++k) {
    if (!wanted[k] || !found[k].value) continue;
    WEFT_CHECK(is_tracked(found[k].history) || name.empty(),
               "{}: forward mode needs a jvp(), or a backward() that can be differentiated", name);
    if (!is_tracked(found[k].history)) continue;
    roots.push_back(found[k].history);
    seeds.push_back(of_operands[k].reshape(roots.back()->operation.sizes));
  }
  Tape tape(roots, epoch);
  for (size_t k = 0; k < roots.size(); ++k) tape.seed(roots[k], seeds[k]);
  for (const auto& [number, stand_in] : stand_ins) tape.want(stand_in.history);
  tape.run([](History& /*history*/, Variable gradient) { return gradient; }, true);
  Variables tangents(outputs.size());
  for (const auto& [number, stand_in] : stand_ins)
    tangents[number] = tape.gradient_of(stand_in.history);
  return tangents;
}

// One that saved nothing can be used again.
void OwnDerivative::release() {
  if (saved.empty()) return;
  saved.clear();
  pull_back = nullptr;
}

HistoryRef call_history(std::span<const HistoryRef> sources, OwnDerivative derivative) {
  HistoryRef history = HistoryRef::make(Operation{Op::kCustom, kFloat32});
  for (const HistoryRef& source : sources) history->edges.push_back({source, {}, kFloat32, {}});
  history->call = std::make_unique<OwnDerivative>(std::move(derivative));
  return history;
}

}  // namespace weft
