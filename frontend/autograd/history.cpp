#include "frontend/autograd/history.h"

#include <algorithm>

#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/recompute.h"
#include "frontend/autograd/tangents.h"
#include "weft/autograd.h"

namespace weft {
namespace {

constinit thread_local bool grad_enabled = true;

}  // namespace

bool GradMode::is_enabled() { return grad_enabled; }

void GradMode::set_enabled(bool enabled) { grad_enabled = enabled; }

bool is_differentiating() { return grad_enabled || DualLevel::innermost() != nullptr; }

// NOLINTNEXTLINE(modernize-pass-by-value): moving its inline sizes would copy them again
History::History(const Operation& operation) : operation(operation) {}

History::~History() = default;

NodeRef History::recall(const NodeRef& saved) const {
  return segment && saved ? segment->recall(saved) : saved;
}

void History::free_saved_values() {
  if (is_reusable) return;
  is_released = true;
  saved_results.clear();
  for (Edge& edge : edges) edge.saved = {};
  if (call) call->release();
  segment = nullptr;
}

HistoryRef untracked(const HistoryRef& history) {
  if (!history || history->tangents.empty()) return {};
  HistoryRef copy = HistoryRef::make(history->operation);
  copy->is_tracked = false;
  map_tangents(*history, copy, [](const Variable& tangent) {
    return Variable{tangent.value, untracked(tangent.history)};
  });
  return copy->tangents.empty() ? HistoryRef() : copy;
}

HistoryRef in_grad_mode(const HistoryRef& history) {
  return grad_enabled || !is_tracked(history) ? history : untracked(history);
}

HistoryRef completed(HistoryRef history) {
  history->is_tracked = std::ranges::any_of(
      history->edges, [](const History::Edge& edge) { return is_tracked(edge.source); });
  if (DualLevel::innermost() != nullptr) [[unlikely]]
    find_tangents(history);
  if (history->is_tracked) {
    if (may_recompute()) [[unlikely]]
      make_recomputable(*history);
    return history;
  }
  if (history->tangents.empty()) return {};
  history->edges.clear();
  history->saved_results.clear();
  history->call = nullptr;
  return history;
}

HistoryRef view_history(const HistoryRef& source, const Layout& window) {
  if (!source) return {};
  const Operation& operand = source->operation;
  HistoryRef history = HistoryRef::make(view_operation(operand.dtype, window));
  history->edges.push_back({source, {}, operand.dtype, operand.sizes});
  return completed(std::move(history));
}

HistoryRef part_history(const HistoryRef& whole, int number, const Operation& part) {
  if (!whole || !isFloatingType(part.dtype)) return {};
  const Op op = whole->operation.op == Op::kCustom ? Op::kCustom : Op::kResult;
  HistoryRef history =
      HistoryRef::make(Operation{op, part.dtype, part.sizes, ResultNumber{number}});
  history->edges.push_back({whole, {}, whole->operation.dtype, {}});
  return completed(std::move(history));
}

// The outer history collects the gradient on the copy's device, where its hooks expect it.
HistoryRef transfer_history(const HistoryRef& source, Device origin, Device target) {
  if (!source) return {};
  const Layout whole = Layout::contiguous(source->operation.sizes);
  const HistoryRef inner = view_history(source, whole);
  if (!inner) return {};
  inner->moves_to = origin;
  inner->tangents.clear();
  map_tangents(*source, inner, [&](const Variable& tangent) { return tangent.moved_to(target); });
  return view_history(inner, whole);
}

HistoryRef update_history(ScalarType dtype, const Dims& sizes, HistoryRef before,
                          const Layout& window, HistoryRef written) {
  HistoryRef history = HistoryRef::make(update_operation(dtype, sizes, window));
  history->edges.push_back({std::move(before), {}, dtype, sizes});
  history->edges.push_back({std::move(written), {}, dtype, window.sizes});
  return completed(std::move(history));
}

}  // namespace weft
