#include "frontend/autograd/history.h"

#include "weft/autograd.h"

namespace weft {
namespace {

constinit thread_local bool grad_enabled = true;

}  // namespace

bool GradMode::is_enabled() { return grad_enabled; }

void GradMode::set_enabled(bool enabled) { grad_enabled = enabled; }

HistoryRef view_history(const HistoryRef& source, const Layout& window) {
  const Operation& operand = source->operation;
  HistoryRef history = HistoryRef::make(view_operation(operand.dtype, window));
  history->edges.push_back({source, {}, operand.dtype, operand.sizes});
  return history;
}

HistoryRef part_history(const HistoryRef& tuple, int number, const Operation& part) {
  if (!isFloatingType(part.dtype)) return {};
  HistoryRef history =
      HistoryRef::make(Operation{Op::kResult, part.dtype, part.sizes, ResultNumber{number}});
  history->edges.push_back({tuple, {}, tuple->operation.dtype, {}});
  return history;
}

// The outer history collects the gradient on the copy's device, where its hooks expect it.
HistoryRef transfer_history(const HistoryRef& source, Device origin) {
  const Layout whole = Layout::contiguous(source->operation.sizes);
  const HistoryRef inner = view_history(source, whole);
  inner->moves_to = origin;
  return view_history(inner, whole);
}

HistoryRef update_history(ScalarType dtype, const Dims& sizes, HistoryRef before,
                          const Layout& window, HistoryRef written) {
  HistoryRef history = HistoryRef::make(update_operation(dtype, sizes, window));
  history->edges.push_back({std::move(before), {}, dtype, sizes});
  history->edges.push_back({std::move(written), {}, dtype, window.sizes});
  return history;
}

}  // namespace weft
