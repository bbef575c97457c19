// The backward pass as users run it: `backward` and `grad`.
#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "frontend/autograd/tape.h"
#include "frontend/tensor/tensor_impl.h"
#include "frontend/tensor/tensor_undo.h"
#include "runtime/inspect/profile.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

// The tensor that collects a history's gradient, unless it has since died or taken another history.
std::shared_ptr<TensorImpl> receiver_of(const HistoryRef& history) {
  std::shared_ptr<TensorImpl> receiver = history->receiver.lock();
  return receiver && receiver->history == history ? receiver : nullptr;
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
    return constant(output.scalar_type(), output.sizes(), 1);
  }
  WEFT_CHECK(gradient.sizes() == output.sizes(), "{}: the gradient has shape {} but the output {}",
             op, gradient.sizes(), output.sizes());
  WEFT_CHECK(gradient.is_complex() == output.is_complex(),
             "{}: the gradient is {} but the output {}", op, gradient.scalar_type(),
             output.scalar_type());
  WEFT_CHECK(gradient.device() == output.device() || gradient.dim() == 0,
             "{}: the gradient is on {} but the output on {}", op, gradient.device().str(),
             output.device().str());
  return read_on(gradient, output.device()).cast(output.scalar_type()).parts();
}

Variable finish_gradient(History& history, Variable gradient) {
  gradient.value->ends_op.store(true, std::memory_order_relaxed);
  if (current_mode() != Mode::kLazy) evaluate({gradient.value}, "the mode");
  cut_if_too_large(gradient.value);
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
  BackwardPass(const char* op, TensorList outputs, TensorList gradients)
      : tape_(roots_of(op, outputs)) {
    WEFT_CHECK(gradients.empty() || gradients.size() == outputs.size(),
               "{}: there are {} gradients for {} outputs", op, gradients.size(), outputs.size());
    std::vector<NodeRef> leaves;
    for (const HistoryRef& history : tape_.histories()) {
      const std::shared_ptr<TensorImpl> receiver = receiver_of(history);
      if (receiver && history->is_leaf()) leaves.push_back(receiver->storage->value());
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      tape_.seed(history_of(impl_of(outputs[k])),
                 seed_for(op, outputs[k], gradients.empty() ? Tensor() : gradients[k]));
    }
    begin_backward_pass(leaves, values_of(outputs));
  }

  const std::vector<HistoryRef>& histories() const { return tape_.histories(); }

  std::vector<Variable> run(const std::vector<HistoryRef>& wanted, bool retain_graph) {
    for (const HistoryRef& history : wanted) tape_.want(history);
    tape_.run(finish_gradient);
    if (!retain_graph) tape_.release_saved_values();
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

void accumulate(const std::shared_ptr<TensorImpl>& receiver, Variable gradient) {
  std::unique_lock lock(accumulation_lock, std::try_to_lock);
  if (!lock) as_in_an_evaluation([&] { lock.lock(); });
  gradient.is_complex = isComplexType(receiver->dtype);
  const Tensor& grad = receiver->grad;
  if (!grad.defined()) {
    const Layout& layout = receiver->layout;
    assign_gradient(receiver, make_tensor(std::move(gradient),
                                          layout.is_dense() ? copy_layout(layout)
                                                            : Layout::contiguous(layout.sizes)));
  } else if (GradMode::is_enabled()) {
    assign_gradient(receiver, grad.add(make_tensor(std::move(gradient))));
  } else {
    make_due(*impl_of(grad.add_(make_tensor(std::move(gradient)))).storage);
  }
}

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
  {
    BackwardPass pass("backward", outputs, grad_outputs);
    for (const HistoryRef& history : pass.histories()) {
      if (inputs.empty() && receiver_of(history)) wanted.push_back(history);
    }
    gradients = pass.run(wanted, retain_graph.value_or(create_graph));
  }
  run_as_one_op([&] {
    for (size_t k = 0; k < wanted.size(); ++k) {
      const std::shared_ptr<TensorImpl> receiver = receiver_of(wanted[k]);
      if (receiver && gradients[k].value) accumulate(receiver, std::move(gradients[k]));
    }
  });
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& grad_outputs,
                                   std::optional<bool> retain_graph, bool create_graph,
                                   bool allow_unused) {
  const AutoGradMode mode(create_graph);
  std::vector<HistoryRef> wanted;
  wanted.reserve(inputs.size());
  for (const Tensor& input : inputs) wanted.push_back(required_history("grad", "an input", input));
  std::vector<Tensor> results;
  for (weft::Variable& gradient : BackwardPass("grad", outputs, grad_outputs)
                                      .run(wanted, retain_graph.value_or(create_graph))) {
    WEFT_CHECK(gradient.value || allow_unused,
               "grad: no output depends on input {}. Pass allow_unused = true if that is intended.",
               results.size());
    gradient.is_complex = inputs[results.size()].is_complex();
    results.push_back(gradient.value ? make_tensor(std::move(gradient)) : Tensor());
  }
  return results;
}

}  // namespace weft
