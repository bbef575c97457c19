#include "frontend/func/vectorizer.h"

#include <algorithm>

#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/recompute.h"
#include "frontend/autograd/tangents.h"
#include "frontend/tensor/tensor_impl.h"

namespace weft {
namespace {

Operation for_all(const Batch& batch, Operation operation) {
  operation.sizes = batch.sizes_of_all(operation.sizes);
  return operation;
}

// What a history's derivative reads, besides the gradient.
const HistoryRef& dependency(const History& history, size_t k) {
  return k < history.edges.size() ? history.edges[k].source
                                  : history.call->saved[k - history.edges.size()].variable.history;
}
size_t dependency_count(const History& history) {
  return history.edges.size() + (history.call ? history.call->saved.size() : 0);
}

// Takes the steps of a batching rule for their histories. Their values are never computed, so the
// op itself is given the results that it had.
struct HistoryRecorder {
  const Variables& operands;
  Op op;
  const NodeRefs& results;
  absl::FunctionRef<HistoryRef(HistoryRef)> adopt;

  Variable given(int k) const { return operands[k]; }

  Variable record(const Operation& operation, std::span<const Variable* const> given) const {
    NodeRefs values;
    for (const Variable* operand : given) values.push_back(operand->value);
    Variable made{operation.op == op && !results.empty()
                      ? results[0]
                      : weft::record(Operation(operation), std::move(values))};
    if (std::ranges::any_of(given, [](const Variable* x) { return !!x->history; }))
      made.history = adopt(op_history(operation, given, {&made.value, 1}));
    return made;
  }

  static Variables record_parts(const Recipe::Step& step,
                                std::span<const Variable* const> /*given*/) {
    WEFT_BUG("the history of {} is batched with no recipe", step.operation.op);
  }
};

// The rule runs on one example, as it was written. What the examples share gets their sum.
OwnDerivative::PullBack batched_rule(const OwnDerivative::PullBack& rule, const Batch& batch,
                                     const std::vector<bool>& saved_differs,
                                     const std::vector<bool>& operand_differs) {
  return
      [=](Variables saved, OwnDerivative::Gradients of_outputs, const std::vector<bool>& wanted) {
        Vectorizer again(batch);
        for (size_t k = 0; k < saved.size(); ++k) {
          if (saved_differs[k]) saved[k] = again.enter(saved[k]);
        }
        for (auto& [number, gradient] : of_outputs) gradient = again.enter(gradient);
        Variables gradients = rule(saved, of_outputs, wanted);
        for (size_t k = 0; k < gradients.size(); ++k) {
          if (!gradients[k].value) continue;
          const Variable all = again.leave(gradients[k]);
          gradients[k] = operand_differs[k]
                             ? all
                             : all.reduce(Op::kSum, axis_bit(0)).reshape(gradients[k].sizes());
        }
        return gradients;
      };
}

std::function<Tensor(const Tensor&)> batched_hook(std::function<Tensor(const Tensor&)> hook,
                                                  const Batch& batch) {
  return [hook = std::move(hook), batch](const Tensor& gradient) {
    Vectorizer again(batch);
    return make_tensor(again.leave(read(hook(make_tensor(again.enter(read(gradient)))))));
  };
}

}  // namespace

Variable Vectorizer::enter(const Variable& all) const {
  Variable example = all;
  example.value = batch().example_of(all.value);
  if (!all.history) return example;
  const Operation& type = all.value->operation;
  example.history = HistoryRef::make(example.value->operation);
  example.history->is_tracked = all.history->is_tracked;
  example.history->edges.push_back({all.history, {}, type.dtype, type.sizes});
  map_tangents(*all.history, example.history, [&](const Variable& x) { return enter(x); });
  return example;
}

Variable Vectorizer::leave(const Variable& example) {
  const RecordOn place(example.value->device);
  if (!is_differentiating()) return all_of(example.detached());
  lift(example.history);
  const Variable all = all_of(example);
  carry_tangents();
  return all;
}

HistoryRef Vectorizer::batched(const HistoryRef& inner) const {
  const auto found = lifted_.find(inner.get());
  return found == lifted_.end() ? HistoryRef() : found->second.outer;
}

HistoryRef Vectorizer::batched_or_repeated(const HistoryRef& inner) {
  if (HistoryRef outer = batched(inner); outer || !inner) return outer;
  const Operation& type = inner->operation;
  HistoryRef repeated = HistoryRef::make(view_operation(
      type.dtype, Layout::contiguous(type.sizes).expanded(batch().sizes_of_all(type.sizes))));
  repeated->edges.push_back({inner, {}, type.dtype, type.sizes});
  return adopt(std::move(repeated));
}

Variable Vectorizer::all_of(const Variable& x) {
  return {batch().all_of(x.value), batched_or_repeated(x.history), x.is_complex, x.is_unsigned};
}

// It does what `completed` would, but that the tangents come later.
HistoryRef Vectorizer::adopt(HistoryRef made) {
  if (!made) return {};
  made->is_tracked = std::ranges::any_of(
      made->edges, [](const History::Edge& edge) { return is_tracked(edge.source); });
  if (made->operation.op == Op::kView && DualLevel::innermost() != nullptr) views_.push_back(made);
  if (may_recompute()) make_recomputable(*made);
  return made;
}

bool Vectorizer::has_batched_tangent(const History& history) const {
  return std::ranges::any_of(history.tangents, [&](const History::Tangent& tangent) {
    return batch().has(tangent.value) || (tangent.history && has_batched_tangent(*tangent.history));
  });
}

void Vectorizer::lift(const HistoryRef& root) {
  const auto is_new = [&](const HistoryRef& history) {
    return history && history->epoch >= epoch_ && !lifted_.contains(history.get());
  };
  std::vector<std::pair<HistoryRef, size_t>> stack;
  if (is_new(root)) stack.emplace_back(root, 0);
  while (!stack.empty()) {
    const HistoryRef history = stack.back().first;
    const bool is_entry = history->operation.op == Op::kExample;
    if (const size_t next = stack.back().second++; !is_entry && next < dependency_count(*history)) {
      if (is_new(dependency(*history, next))) stack.emplace_back(dependency(*history, next), 0);
      continue;
    }
    stack.pop_back();
    HistoryRef outer;
    if (!is_entry) outer = lift_one(*history);
    if (batch().has(history->operation)) outer = history->edges[0].source;
    const Lifted& lifted = lifted_[history.get()] = {history, outer};
    if (outer && !is_entry && !history->tangents.empty()) with_tangents_.push_back(&lifted);
  }
}

// A history is a linear map of gradients. The examples share it if they share all that it reads.
HistoryRef Vectorizer::lift_one(const History& history) {
  const auto is_own = [&](const NodeRef& value) { return batch().has(value); };
  bool is_batched =
      has_batched_tangent(history) || std::ranges::any_of(history.saved_results, is_own);
  for (const History::Edge& edge : history.edges) is_batched |= differs({edge.saved, edge.source});
  if (history.call) {
    for (const auto& [variable, output] : history.call->saved) is_batched |= differs(variable);
  }
  if (!is_batched && !history.is_released) return {};

  const Operation& operation = history.operation;
  HistoryRef outer;
  if (history.is_released) {
    std::vector<HistoryRef> sources;
    for (const History::Edge& edge : history.edges)
      sources.push_back(batched_or_repeated(edge.source));
    outer = adopt(call_history(sources, {}));
    if (history.call || gives_tuple(operation.op)) return outer;
    const DualLevel::Limit none(nullptr);
    return part_history(outer, 0, for_all(batch(), operation));
  }
  if (history.call) return lift_call(history);
  if (history.edges.empty() || operation.op == Op::kResult || operation.op == Op::kCustom) {
    outer = HistoryRef::make(for_all(batch(), operation));
    outer->is_tracked = history.is_tracked;
    for (const History::Edge& edge : history.edges)
      outer->edges.push_back({batched(edge.source), {}, edge.dtype, {}});
  } else {
    outer = lift_op(history);
  }
  outer->name = history.name;
  outer->origin = history.origin;
  outer->moves_to = history.moves_to;
  for (const auto& hook : history.hooks) {
    if (hook) outer->hooks.push_back(batched_hook(hook, batch()));
  }
  return outer;
}

HistoryRef Vectorizer::lift_op(const History& history) {
  const Operation& operation = history.operation;
  NodeRefs results;
  for (const NodeRef& saved : history.saved_results)
    results.push_back(batch().all_of(history.recall(saved)));
  std::optional<RecordOn> place;
  if (!results.empty()) place.emplace(results[0]->device);
  bool batches_any = false;
  for (const History::Edge& edge : history.edges) {
    if (edge.saved && !place) place.emplace(edge.saved->device);
    batches_any |= differs({edge.saved, edge.source});
  }
  const bool batches_all = !batches_any || !results.empty() || gives_tuple(operation.op);
  Variables operands;
  absl::InlinedVector<BatchedOperand, 3> types;
  for (const History::Edge& edge : history.edges) {
    const Variable x{
        edge.saved ? history.recall(edge.saved) : record({Op::kEmpty, edge.dtype, edge.sizes}),
        edge.source};
    types.push_back({edge.dtype, &edge.sizes, batches_all || differs(x)});
    operands.push_back(types.back().is_batched ? all_of(x) : x);
  }
  const auto adopt_step = [&](HistoryRef made) {
    if (made && made->operation.op == operation.op) {
      made->is_reusable = history.is_reusable;
      made->origin = history.origin;
    }
    return adopt(std::move(made));
  };
  if (gives_tuple(operation.op)) {
    absl::InlinedVector<const Variable*, 3> given;
    for (const Variable& operand : operands) given.push_back(&operand);
    return adopt_step(op_history(operation, given, results));
  }
  HistoryRef outer =
      replay<Variable>(*batching_recipe(operation, types, batch().size),
                       HistoryRecorder{operands, operation.op, results, adopt_step})[0]
          .history;
  // A rule leaves out a view that changes nothing, but that may have hooks or move its gradient.
  if (outer != operands[0].history) return outer;
  const Operation& type = outer->operation;
  HistoryRef own = HistoryRef::make(view_operation(type.dtype, Layout::contiguous(type.sizes)));
  own->edges.push_back({outer, {}, type.dtype, type.sizes});
  return adopt(std::move(own));
}

HistoryRef Vectorizer::lift_call(const History& history) {
  const OwnDerivative& inner = *history.call;
  OwnDerivative outer{.name = inner.name};
  std::vector<bool> saved_differs;
  for (auto [variable, output] : inner.saved) {
    variable.value = history.recall(variable.value);
    saved_differs.push_back(output || differs(variable));
    outer.saved.push_back({saved_differs.back() ? all_of(variable) : variable, output});
  }
  for (const Operation& type : inner.outputs) outer.outputs.push_back(for_all(batch(), type));
  std::vector<HistoryRef> sources;
  std::vector<bool> operand_differs;
  for (const History::Edge& edge : history.edges) {
    operand_differs.push_back(static_cast<bool>(batched(edge.source)));
    sources.push_back(operand_differs.back() ? batched(edge.source) : edge.source);
  }
  outer.pull_back = batched_rule(inner.pull_back, batch(), saved_differs, operand_differs);
  HistoryRef call = call_history(sources, std::move(outer));
  call->origin = history.origin;
  return adopt(std::move(call));
}

// A tangent's history may lead back to the one that holds it, so all are lifted before any is set.
void Vectorizer::carry_tangents() {
  while (!with_tangents_.empty()) {
    const Lifted& lifted = *with_tangents_.back();
    with_tangents_.pop_back();
    map_tangents(*lifted.inner, lifted.outer, [&](const Variable& tangent) {
      const DualLevel::Limit none(DualLevel::newest());
      lift(tangent.history);
      return all_of(tangent);
    });
  }
  for (const HistoryRef& view : std::exchange(views_, {})) {
    if (view->tangents.empty()) find_tangents(view);
  }
}

}  // namespace weft
