// The backward pass as users run it: `backward` and `grad`.
#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "frontend/autograd/backward.h"
#include "frontend/autograd/gradient_sink.h"
#include "frontend/autograd/recompute.h"
#include "frontend/autograd/tape.h"
#include "frontend/ops/sparse/forms.h"
#include "frontend/tensor/tensor_impl.h"
#include "frontend/tensor/tensor_undo.h"
#include "runtime/inspect/profile.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"
#include "support/check.h"
#include "weft/autograd.h"
#include "weft/func.h"

namespace weft {
namespace {

// The tensor that collects a history's gradient, unless it has since died or taken another history.
std::shared_ptr<TensorImpl> receiver_of(const HistoryRef& history) {
  std::shared_ptr<TensorImpl> receiver = history->receiver.lock();
  return receiver && (history->rows.defined() ? static_cast<bool>(receiver->history)
                                              : receiver->history == history)
             ? receiver
             : nullptr;
}

Variable seed_for(const char* op, const Tensor& output, const Tensor& gradient) {
  const RecordOn place(output.device());
  if (!gradient.defined()) {
    WEFT_CHECK(output.numel() == 1,
               "{}: an output of shape {} is not a single number. Reduce it, with sum() for "
               "example, or pass a gradient of that shape.",
               op, output.sizes());
    WEFT_CHECK(!output.is_complex(),
               "{}: the output is complex. Take a real loss, or pass a gradient.", op);
    return constant(output.scalar_type(), any_impl_of(output).layout.sizes, 1);
  }
  WEFT_CHECK(gradient.sizes() == output.sizes(), "{}: the gradient has shape {} but the output {}",
             op, gradient.sizes(), output.sizes());
  WEFT_CHECK(gradient.is_complex() == output.is_complex(),
             "{}: the gradient is {} but the output {}", op, gradient.scalar_type(),
             output.scalar_type());
  WEFT_CHECK(gradient.device() == output.device() || gradient.dim() == 0,
             "{}: the gradient is on {} but the output on {}", op, gradient.device().str(),
             output.device().str());
  return read_on(
             is_sparse(output) ? listed_values(gradient.to_dense().sparse_mask(output)) : gradient,
             output.device())
      .cast(output.scalar_type())
      .parts();
}

Variable finish_gradient(History& history, Variable gradient) {
  const NodeRef& value = all_examples(gradient.value);
  value->ends_op.store(true, std::memory_order_relaxed);
  if (current_mode() != Mode::kLazy) evaluate({value}, "the mode");
  cut_if_too_large(value);
  if (history.hooks.empty()) return gradient;
  // A hook may add or remove hooks.
  for (const auto& hook : std::vector(history.hooks)) {
    if (!hook) continue;
    gradient = read(hook(make_tensor(gradient)));
  }
  return gradient;
}

// A tape, seeded with the gradients of some outputs.
class BackwardPass {
 public:
  BackwardPass(const char* op, TensorList outputs, TensorList gradients, uint64_t epoch = 0)
      : tape_(roots_of(op, outputs), epoch) {
    WEFT_CHECK(gradients.empty() || gradients.size() == outputs.size(),
               "{}: there are {} gradients for {} outputs", op, gradients.size(), outputs.size());
    std::vector<NodeRef> leaves;
    for (const HistoryRef& history : tape_.histories()) {
      const std::shared_ptr<TensorImpl> receiver = receiver_of(history);
      if (receiver && history->is_leaf())
        leaves.push_back(all_examples(receiver->storage->value()));
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      tape_.seed(history_of(any_impl_of(outputs[k])),
                 seed_for(op, outputs[k], gradients.empty() ? Tensor() : gradients[k]));
    }
    end_forward_pass();
    begin_backward_pass(leaves, values_of(outputs));
  }

  const std::vector<HistoryRef>& histories() const { return tape_.histories(); }

  // The leaves that stand for rows of one of the tensors.
  std::vector<HistoryRef> rows_of(TensorList tensors) const {
    std::vector<HistoryRef> found;
    for (const HistoryRef& history : histories()) {
      if (!history->rows.defined()) continue;
      const Tensor table = detail::TensorAccess::wrap(receiver_of(history));
      if (std::ranges::any_of(tensors, [&](const Tensor& x) { return x.is_same(table); }))
        found.push_back(history);
    }
    return found;
  }

  std::vector<Variable> run(
      const std::vector<HistoryRef>& wanted, bool retain_graph,
      absl::FunctionRef<Variable(History&, Variable)> visit = finish_gradient) {
    for (const HistoryRef& history : wanted) tape_.want(history);
    tape_.run(visit, retain_graph);
    std::vector<Variable> gradients;
    gradients.reserve(wanted.size());
    for (const HistoryRef& history : wanted) gradients.push_back(tape_.gradient_of(history));
    return gradients;
  }

 private:
  static std::vector<HistoryRef> roots_of(const char* op, TensorList outputs) {
    std::vector<HistoryRef> roots;
    for (const Tensor& output : outputs) roots.push_back(required_history(op, "an output", output));
    return roots;
  }

  Timed timed_{Phase::kRecording, "recording"};
  Tape tape_;
};

// Threads may share a leaf. Adding to its gradient can evaluate, and so cannot delay a fork.
std::mutex accumulation_lock;
[[maybe_unused]] const int is_freed_in_a_child =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&accumulation_lock); });

// A history's gradient, as that of the tensor which it belongs to.
Tensor as_gradient_of(const TensorImpl& owner, const History& history, Variable gradient) {
  gradient.is_complex = isComplexType(owner.dtype);
  if (owner.pattern) return gradient_with_pattern(make_tensor(std::move(gradient)), *owner.pattern);
  if (!history.rows.defined()) {
    const Layout& layout = owner.layout;
    return make_tensor(std::move(gradient),
                       layout.is_dense() ? copy_layout(layout) : Layout::contiguous(layout.sizes));
  }
  Tensor rows = make_sparse(make_tensor(std::move(gradient)),
                            {kSparse, owner.layout.sizes, history.rows.unsqueeze(0)});
  for (const auto& hook : std::vector(owner.history->hooks)) rows = hook ? hook(rows) : rows;
  return rows;
}

Tensor sum_of(const Tensor& a, const Tensor& b) { return is_sparse(a) ? b.add(a) : a.add(b); }

void accumulate(const std::shared_ptr<TensorImpl>& receiver, Tensor gradient) {
  WEFT_CHECK(!is_example(gradient),
             "backward: within vmap, each example has a gradient of its own. Use func.grad.");
  std::unique_lock lock(accumulation_lock, std::try_to_lock);
  if (!lock) as_in_an_evaluation([&] { lock.lock(); });
  const Tensor& grad = receiver->grad;
  if (!grad.defined()) {
    assign_gradient(receiver, std::move(gradient));
  } else if (GradMode::is_enabled() || is_sparse(grad)) {
    assign_gradient(receiver, sum_of(grad, gradient));
  } else {
    make_due(*impl_of(grad.add_(gradient)).storage);
  }
}

// The sinks that have a part in one backward pass.
class Sinks {
 public:
  explicit Sinks(const std::vector<HistoryRef>& wanted)
      : passes_(begin_gradient_sinks([&] {
          GradientSink::Leaves leaves;
          for (const HistoryRef& history : wanted) ++leaves[receiver_of(history).get()];
          return leaves;
        })) {}

  // A gradient that a sink takes has no value afterwards.
  Variable visit(History& history, Variable given) {
    Variable gradient = finish_gradient(history, std::move(given));
    if (passes_.empty() || !history.is_leaf()) return gradient;
    const std::shared_ptr<TensorImpl> leaf = receiver_of(HistoryRef(&history));
    if (!leaf) return gradient;
    const Tensor own = as_gradient_of(*leaf, history, gradient);
    const auto takes = [&](const auto& pass) { return pass->take(*leaf, own); };
    return std::ranges::any_of(passes_, takes) ? Variable() : gradient;
  }

  std::vector<std::pair<Tensor, Tensor>> finish() {
    std::vector<std::pair<Tensor, Tensor>> all;
    for (const auto& pass : passes_) std::ranges::move(pass->finish(), std::back_inserter(all));
    return all;
  }

 private:
  std::vector<std::unique_ptr<GradientSink::Pass>> passes_;
};

}  // namespace

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph,
                      TensorList inputs) const {
  autograd::backward({*this}, {gradient}, retain_graph, create_graph, inputs.vec());
}

void autograd::backward(const variable_list& outputs, const variable_list& grad_outputs,
                        std::optional<bool> retain_graph, bool create_graph,
                        const variable_list& inputs) {
  const AutoGradMode mode(create_graph);
  std::vector<HistoryRef> wanted;
  for (const Tensor& input : inputs) {
    const HistoryRef& history = required_history("backward", "an input", input);
    input.retain_grad();
    if (std::ranges::count(wanted, history) == 0) wanted.push_back(history);
  }
  std::vector<weft::Variable> gradients;
  std::vector<std::pair<Tensor, Tensor>> replaced;
  {
    BackwardPass pass("backward", outputs, grad_outputs);
    for (const HistoryRef& history : pass.histories()) {
      if (inputs.empty() && receiver_of(history)) wanted.push_back(history);
    }
    std::ranges::copy(pass.rows_of(inputs), std::back_inserter(wanted));
    Sinks sinks(wanted);
    gradients = pass.run(wanted, retain_graph.value_or(create_graph),
                         std::bind_front(&Sinks::visit, &sinks));
    replaced = sinks.finish();
  }
  run_as_one_op([&] {
    for (auto& [leaf, gradient] : replaced)
      assign_gradient(detail::TensorAccess::pointer(leaf), std::move(gradient));
    for (size_t k = 0; k < wanted.size(); ++k) {
      const std::shared_ptr<TensorImpl> receiver = receiver_of(wanted[k]);
      if (receiver && gradients[k].value)
        accumulate(receiver, as_gradient_of(*receiver, *wanted[k], std::move(gradients[k])));
    }
  });
}

std::vector<Tensor> gradients_by(TensorList outputs, TensorList inputs, TensorList grad_outputs,
                                 const GradOptions& options) {
  const AutoGradMode mode(options.create_graph);
  std::vector<HistoryRef> wanted;
  wanted.reserve(inputs.size());
  for (const Tensor& input : inputs) wanted.push_back(required_history("grad", "an input", input));
  BackwardPass pass("grad", outputs, grad_outputs, options.epoch);
  std::ranges::copy(pass.rows_of(inputs), std::back_inserter(wanted));
  const std::vector<weft::Variable> gradients = pass.run(wanted, options.retain_graph);
  std::vector<Tensor> results;
  for (const Tensor& input : inputs) {
    const TensorImpl& owner = any_impl_of(input);
    Tensor total;
    const auto take = [&](size_t k) {
      if (!gradients[k].value) return;
      const Tensor part = as_gradient_of(owner, *wanted[k], gradients[k]);
      total = total.defined() ? sum_of(total, part) : part;
    };
    take(results.size());
    for (size_t k = inputs.size(); k < wanted.size(); ++k) {
      if (receiver_of(wanted[k]).get() == &owner) take(k);
    }
    WEFT_CHECK(total.defined() || options.allow_unused,
               "grad: no output depends on input {}. Pass allow_unused = true if that is intended.",
               results.size());
    results.push_back(total);
  }
  return results;
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& grad_outputs,
                                   std::optional<bool> retain_graph, bool create_graph,
                                   bool allow_unused, bool is_grads_batched) {
  const auto by_inputs = [&](TensorList gradients) {
    return gradients_by(outputs, inputs, gradients,
                        {retain_graph.value_or(create_graph), create_graph, allow_unused});
  };
  if (!is_grads_batched) return by_inputs(grad_outputs);
  const AutoGradMode mode(create_graph);
  return func::vmap(by_inputs, 0, 0, func::Randomness::kSame)(grad_outputs);
}

}  // namespace weft
