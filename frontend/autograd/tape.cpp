#include "frontend/autograd/tape.h"

#include "frontend/autograd/anomaly.h"
#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/recompute.h"
#include "frontend/autograd/rule_cache.h"
#include "runtime/inspect/origins.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/pending.h"

namespace weft {
namespace {

// Enough that a small model's lists never grow.
constexpr size_t kUsualLength = 24;

// It bounds the stack. Indexing seldom goes through more than three.
constexpr int kMaxViewsBorrowedThrough = 16;

// Less is not worth an evaluation. In one plan with their originals, twins are merged with them.
constexpr int64_t kMinBytesPerCut = int64_t{1} << 20;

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

Tape::Tape(std::span<const HistoryRef> roots, uint64_t epoch) : epoch_(epoch) {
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
      } else if (const HistoryRef& source = history.edges[next].source;
                 follows(source) && !place_of_.contains(source.get())) {
        stack.emplace_back(source.get(), 0);
      }
    }
  }
}

void Tape::append(History& history) {
  entries_.push_back({static_cast<int>(sources_.size())});
  for (const History::Edge& edge : history.edges)
    sources_.push_back(follows(edge.source) ? place_of_.at(edge.source.get()) : -1);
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
      !history.hooks.empty() || history.moves_to || total_at(id, 0) == nullptr)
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
  WEFT_CHECK(history.operation.op != Op::kExample || total_at(id, 0) == nullptr,
             "vmap: a gradient within the function cannot reach the tensor that it maps over. "
             "Differentiate by the function's argument.");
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
  std::vector<bool> wanted(history->edges.size());
  for (int position = 0; position < std::ssize(wanted); ++position)
    wanted[position] = total_at(id, position) != nullptr;
  const Variables of_inputs = history->call->gradients(history, of_parts, wanted);
  for (int position = 0; position < std::ssize(wanted); ++position) {
    if (wanted[position] && of_inputs[position].value)
      add_to(*total_at(id, position), of_inputs[position]);
  }
}

// Within a public op, a NaN may yet be masked.
void Tape::check_for_nans(int id) {
  const History& history = *histories_[id];
  for (int position = 0; position < std::ssize(history.edges); ++position) {
    const History* source = history.edges[position].source.get();
    const Variable* total = total_at(id, position);
    if (total != nullptr && (source->name != nullptr || source->is_leaf()))
      check_gradient_for_nans(history, *total);
  }
}

// The gradients so far are computed, and what the later segments held is freed, before this one's
// values are computed again.
void Tape::enter_segment(int id, bool retains) {
  const std::shared_ptr<Segment> next = histories_[id]->segment;
  if (!segment_ || next->number < segment_->number) {
    bytes_since_cut_ += segment_ || next->is_dropped() ? next->saved_bytes : 0;
    if (segment_) segment_->drop();
    segment_ = next;
  }
  if (bytes_since_cut_ >= kMinBytesPerCut && !is_capturing()) {
    bytes_since_cut_ = 0;
    if (!retains) free_saved_values_from(id + 1);
    std::vector<NodeRef> gradients;
    for (const Entry& entry : entries_) {
      if (entry.gradient.value) gradients.push_back(all_examples(entry.gradient.value));
    }
    for (const auto& [whole, parts] : part_gradients_) {
      for (const auto& [number, gradient] : parts)
        gradients.push_back(all_examples(gradient.value));
    }
    evaluate(gradients, "recomputing a segment");
  }
}

// Each gradient is let go once it has been passed on, since an evaluation in the midst of the pass
// would store whatever is still held here.
void Tape::run(absl::FunctionRef<Variable(History&, Variable)> visit, bool retains) {
  find_paths_to_wanted();
  const bool checks = looks_for_nans();
  for (auto id = static_cast<int>(entries_.size()); id-- > 0;) {
    Entry& entry = entries_[id];
    History& history = *histories_[id];
    if (!entry.leads_to_wanted) continue;
    std::optional<UseOrigin> origin;
    if (is_watched()) origin.emplace(of_gradient(history.origin));
    if (history.segment) enter_segment(id, retains);
    if (const auto parts = part_gradients_.extract(id)) {
      pass_through_parts(id, parts.mapped());
      if (checks) check_for_nans(id);
    }
    if (!entry.gradient.value) continue;

    Variable grad = visit(history, std::exchange(entry.gradient, {}));
    if (!grad.value) continue;
    if (history.moves_to) grad = grad.moved_to(*history.moves_to);
    if (!is_part(history)) {
      pass_through_op(id, grad);
      if (checks) check_for_nans(id);
    } else if (total_at(id, 0) != nullptr) {
      const int whole = sources_[entry.first_source];
      add_to(part_gradients_[whole][history.operation.get<ResultNumber>().value], grad);
    }
    if (entry.is_wanted) entry.gradient = std::move(grad);
  }
  if (!retains) free_saved_values_from(0);
}

void Tape::free_saved_values_from(size_t first) {
  for (size_t id = first; id < entries_.size(); ++id) {
    if (std::exchange(entries_[id].used_saved_values, false)) histories_[id]->free_saved_values();
  }
}

Variable Tape::gradient_of(const HistoryRef& history) const {
  const auto found = place_of_.find(history.get());
  return found == place_of_.end() ? Variable() : entries_[found->second].gradient;
}

}  // namespace weft
