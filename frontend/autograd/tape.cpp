#include "frontend/autograd/tape.h"

#include "frontend/autograd/custom_call.h"
#include "frontend/autograd/rule_cache.h"
#include "runtime/inspect/origins.h"

namespace weft {
namespace {

// Enough that a small model's lists never grow.
constexpr size_t kUsualLength = 24;

// It bounds the stack. Indexing seldom goes through more than three.
constexpr int kMaxViewsBorrowedThrough = 16;

void add_to(Variable& total, const Variable& part) { total = total.value ? total + part : part; }

// One result of a tuple or of a custom function's call, which is its only operand.
bool is_part(const History& history) {
  return history.operation.op == Op::kResult ||
         (history.operation.op == Op::kCustom && !history.call);
}

bool reads_a_part(const History& history) {
  const Operation& operation = history.operation;
  return operation.op == Op::kGather ||
         (operation.op == Op::kView && product(operation.sizes) < product(history.edges[0].sizes));
}

}  // namespace

Tape::Tape(std::span<const HistoryRef> roots) {
  histories_.reserve(kUsualLength);
  entries_.reserve(kUsualLength);
  sources_.reserve(2 * kUsualLength);
  place_of_.reserve(kUsualLength);
  absl::InlinedVector<std::pair<History*, size_t>, kUsualLength> stack;
  for (const HistoryRef& root : roots) {
    if (!place_of_.contains(root.get())) stack.emplace_back(root.get(), 0);
    while (!stack.empty()) {
      History& history = *stack.back().first;
      const size_t next = stack.back().second++;
      if (next == history.edges.size()) {
        append(history);
        stack.pop_back();
      } else if (History* source = history.edges[next].source.get();
                 source != nullptr && !place_of_.contains(source)) {
        stack.emplace_back(source, 0);
      }
    }
  }
}

void Tape::append(History& history) {
  entries_.push_back({static_cast<int>(sources_.size())});
  for (const History::Edge& edge : history.edges)
    sources_.push_back(edge.source ? place_of_.at(edge.source.get()) : -1);
  place_of_[&history] = static_cast<int>(histories_.size());
  histories_.emplace_back(&history);
}

void Tape::seed(const HistoryRef& root, const Variable& gradient) {
  add_to(entries_[place_of_.at(root.get())].gradient, gradient);
}

void Tape::want(const HistoryRef& history) {
  if (const auto found = place_of_.find(history.get()); found != place_of_.end())
    entries_[found->second].is_wanted = true;
}

void Tape::find_paths_to_wanted() {
  for (int id = 0; id < std::ssize(entries_); ++id) {
    Entry& entry = entries_[id];
    entry.leads_to_wanted = entry.is_wanted;
    for (int position = 0; position < std::ssize(histories_[id]->edges); ++position)
      entry.leads_to_wanted |= total_at(id, position) != nullptr;
  }
}

Variable* Tape::total_at(int id, int position) {
  const int source = sources_[entries_[id].first_source + position];
  return source >= 0 && entries_[source].leads_to_wanted ? &entries_[source].gradient : nullptr;
}

// For a reshape or a permutation, it takes over its source's gradient so far, which its own rule
// hands back. So the gradient of `x.t()[i]` too is added to a part of x's, with no whole tensor of
// zeros for each use. A view whose own gradient can be seen must not hold any but that.
void Tape::borrow_total(int id, int depth) {
  const History& history = *histories_[id];
  Entry& entry = entries_[id];
  if (history.operation.op != Op::kView || entry.gradient.value || entry.is_wanted ||
      !history.hooks.empty() || history.moves_to)
    return;
  const auto& [strides, offset] = history.operation.get<Strided>();
  const Layout window{history.operation.sizes, strides, offset};
  if (window.numel() != product(history.edges[0].sizes) || !window.is_dense()) return;
  if (depth < kMaxViewsBorrowedThrough) borrow_total(sources_[entry.first_source], depth + 1);
  if (Variable& total = *total_at(id, 0); total.value)
    entry.gradient = std::exchange(total, {}).view(window);
}

// A derivative's constants are made where its gradient is.
void Tape::pass_through_op(int id, const Variable& grad, std::span<const Variable> result_grads) {
  History& history = *histories_[id];
  const RecordOn place(grad.value->device);
  for (RuleCase asked{history, 0, grad, result_grads}; asked.position < std::ssize(history.edges);
       ++asked.position) {
    if (Variable* total = total_at(id, asked.position)) {
      if (reads_a_part(history)) borrow_total(sources_[entries_[id].first_source]);
      entries_[id].used_saved_values |= add_operand_gradient(asked, *total);
    }
    if (history.operation.op == Op::kCat) {
      const int dim = std::countr_zero(history.operation.get<Axes>());
      asked.start += history.edges[asked.position].sizes[dim];
    }
  }
}

void Tape::pass_through_parts(int id, const std::map<size_t, Variable>& of_parts) {
  const HistoryRef& history = histories_[id];
  if (!history->call) {
    std::vector<Variable> result_grads(of_parts.rbegin()->first + 1);
    for (const auto& [number, grad] : of_parts) result_grads[number] = grad;
    pass_through_op(id, result_grads.back(), result_grads);
    return;
  }
  entries_[id].used_saved_values = true;
  const std::vector<Variable> of_inputs = history->call->backward(history, of_parts);
  for (int position = 0; position < std::ssize(history->edges); ++position) {
    Variable* total = total_at(id, position);
    if (total != nullptr && of_inputs[position].value) add_to(*total, of_inputs[position]);
  }
}

// Each gradient is let go once it has been passed on, since an evaluation in the midst of the pass
// would store whatever is still held here.
void Tape::run(absl::FunctionRef<Variable(History&, Variable)> visit) {
  find_paths_to_wanted();
  for (auto id = static_cast<int>(entries_.size()); id-- > 0;) {
    Entry& entry = entries_[id];
    History& history = *histories_[id];
    if (!entry.leads_to_wanted) continue;
    std::optional<UseOrigin> origin;
    if (is_watched()) origin.emplace(of_gradient(history.origin));
    if (const auto parts = part_gradients_.extract(id)) pass_through_parts(id, parts.mapped());
    if (!entry.gradient.value) continue;

    Variable grad = visit(history, std::exchange(entry.gradient, {}));
    if (history.moves_to) grad = grad.moved_to(*history.moves_to);
    if (!is_part(history)) {
      pass_through_op(id, grad);
    } else if (total_at(id, 0) != nullptr) {
      const int whole = sources_[entry.first_source];
      add_to(part_gradients_[whole][history.operation.get<ResultNumber>().value], grad);
    }
    if (entry.is_wanted) entry.gradient = std::move(grad);
  }
}

Variable Tape::gradient_of(const HistoryRef& history) const {
  const auto found = place_of_.find(history.get());
  return found == place_of_.end() ? Variable() : entries_[found->second].gradient;
}

void Tape::release_saved_values() {
  for (size_t id = 0; id < entries_.size(); ++id) {
    History& history = *histories_[id];
    if (!entries_[id].used_saved_values || history.is_reusable) continue;
    history.saved_results.clear();
    if (history.call) history.call->release();
    for (History::Edge& edge : history.edges) edge.saved = {};
  }
}

}  // namespace weft
