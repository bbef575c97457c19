#include "frontend/autograd/history.h"

#include <algorithm>

#include "passes/autodiff/derivatives.h"
#include "weft/autograd.h"

namespace weft {
namespace {

constinit thread_local bool grad_enabled = true;

HistoryRef make_history(const Operation& operation, const Variables& operands,
                        const NodeRef& result) {
  const Derivative* derivative = find_derivative(operation.op);
  if (derivative == nullptr || !isFloatingType(operation.dtype)) return {};
  Saved saved = 0;
  for (size_t k = 0; k < std::min(operands.size(), derivative->saves.size()); ++k) {
    if (operands[k].history) saved |= derivative->saves[k];
  }
  HistoryRef history = HistoryRef::make(operation);
  for (size_t k = 0; k < operands.size(); ++k) {
    const Variable& operand = operands[k];
    const bool saves = k < derivative->saves.size() && (saved >> k & 1) != 0;
    history->edges.push_back(
        {operand.history, saves ? operand.value : NodeRef(), operand.dtype(), operand.sizes()});
  }
  if ((saved & kSavesResult) != 0) history->saved_result = result;
  return history;
}

}  // namespace

bool GradMode::is_enabled() { return grad_enabled; }

void GradMode::set_enabled(bool enabled) { grad_enabled = enabled; }

Variable record_op(Operation operation, Variables operands) {
  const auto has_history = [](const Variable& operand) {
    return static_cast<bool>(operand.history);
  };
  const bool tracks = std::ranges::any_of(operands, has_history) && grad_enabled;
  NodeRefs values;
  for (Variable& operand : operands)
    values.push_back(tracks ? operand.value : std::move(operand.value));
  Variable result{record(std::move(operation), std::move(values))};
  if (tracks) result.history = make_history(result.value->operation, operands, result.value);
  return result;
}

HistoryRef view_history(const HistoryRef& source, const Layout& window) {
  const Operation& operand = source->operation;
  HistoryRef history = HistoryRef::make(view_operation(operand.dtype, window));
  history->edges.push_back({source, {}, operand.dtype, operand.sizes});
  return history;
}

HistoryRef update_history(ScalarType dtype, const Dims& sizes, HistoryRef before,
                          const Layout& window, HistoryRef written) {
  HistoryRef history =
      HistoryRef::make(Operation{Op::kUpdate, dtype, sizes, window.strides, window.offset});
  history->edges.push_back({std::move(before), {}, dtype, sizes});
  history->edges.push_back({std::move(written), {}, dtype, window.sizes});
  return history;
}

}  // namespace weft
