// The user's side of autograd: leaves, hooks, `backward` and `grad`.
#include <algorithm>

#include "frontend/autograd/tape.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "runtime/pending.h"
#include "weft/autograd.h"

namespace weft {
namespace {

const HistoryRef& required_history(const char* op, const char* role, const Tensor& tensor) {
  const HistoryRef& history = history_of(impl_of(tensor));
  WEFT_CHECK(history,
             "{}: {} does not require grad. Call requires_grad_() on the tensors to differentiate "
             "by before computing with them, outside any NoGradGuard.",
             op, role);
  return history;
}

// The tensor that collects a history's gradient, unless it has since died or taken another history.
std::shared_ptr<TensorImpl> receiver_of(const HistoryRef& history) {
  std::shared_ptr<TensorImpl> receiver = history->receiver.lock();
  return receiver && receiver->history == history ? receiver : nullptr;
}

Variable seed_for(const char* op, const Tensor& output, const Tensor& gradient) {
  if (!gradient.defined()) {
    WEFT_CHECK(output.numel() == 1,
               "{}: an output of shape {} is not a single number. Reduce it, with sum() for "
               "example, or pass a gradient of that shape.",
               op, output.sizes());
    return constant(output.scalar_type(), output.sizes(), 1);
  }
  WEFT_CHECK(gradient.sizes() == output.sizes(), "{}: the gradient has shape {} but the output {}",
             op, gradient.sizes(), output.sizes());
  return cast(read(gradient), output.scalar_type());
}

Variable finish_gradient(History& history, Variable gradient) {
  if (current_mode() != Mode::kLazy) evaluate({gradient.value});
  // A hook may add or remove hooks.
  for (const auto& hook : std::vector(history.hooks)) {
    if (!hook) continue;
    const Tensor given = make_tensor(gradient);
    const Tensor returned = hook(given);
    const Tensor& next = returned.defined() ? returned : given;
    WEFT_CHECK(next.sizes() == given.sizes() && next.scalar_type() == given.scalar_type(),
               "register_hook: a hook turned a {} gradient of shape {} into {} of shape {}",
               given.scalar_type(), given.sizes(), next.scalar_type(), next.sizes());
    gradient = read(next);
  }
  return gradient;
}

// A tape, seeded with the gradients of some outputs.
class BackwardPass {
 public:
  BackwardPass(const char* op, TensorList outputs, TensorList gradients)
      : tape_(roots_of(op, outputs)) {
    std::vector<NodeRef> leaves;
    for (const HistoryRef& history : tape_.histories()) {
      const std::shared_ptr<TensorImpl> receiver = receiver_of(history);
      if (receiver && history->is_leaf()) leaves.push_back(receiver->storage->value());
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      tape_.seed(history_of(impl_of(outputs[k])),
                 seed_for(op, outputs[k], gradients.empty() ? Tensor() : gradients[k]));
    }
    begin_backward_pass(std::move(leaves));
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

  Tape tape_;
};

void accumulate(TensorImpl& receiver, Variable gradient) {
  Tensor& grad = receiver.grad;
  if (!grad.defined()) {
    const Layout& layout = receiver.layout;
    grad = make_tensor(std::move(gradient), layout.is_dense() ? preserved_layout(layout)
                                                              : Layout::contiguous(layout.sizes));
  } else if (GradMode::is_enabled()) {
    grad = grad.add(make_tensor(std::move(gradient)));
  } else {
    grad.add_(make_tensor(std::move(gradient)));
  }
  note_pending_write(impl_of(grad).storage->value());
}

}  // namespace

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph,
                      bool create_graph) const {
  const AutoGradMode mode(create_graph);
  std::vector<HistoryRef> wanted;
  std::vector<Variable> gradients;
  {
    BackwardPass pass("backward", *this, gradient);
    std::ranges::copy_if(pass.histories(), std::back_inserter(wanted),
                         [](const HistoryRef& history) { return receiver_of(history) != nullptr; });
    gradients = pass.run(wanted, retain_graph.value_or(create_graph));
  }
  for (size_t k = 0; k < wanted.size(); ++k) {
    const std::shared_ptr<TensorImpl> receiver = receiver_of(wanted[k]);
    if (receiver && gradients[k].value) accumulate(*receiver, std::move(gradients[k]));
  }
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& grad_outputs,
                                   std::optional<bool> retain_graph, bool create_graph,
                                   bool allow_unused) {
  WEFT_CHECK(grad_outputs.empty() || grad_outputs.size() == outputs.size(),
             "grad: there are {} grad_outputs for {} outputs", grad_outputs.size(), outputs.size());
  const AutoGradMode mode(create_graph);
  std::vector<HistoryRef> wanted;
  wanted.reserve(inputs.size());
  for (const Tensor& input : inputs) wanted.push_back(required_history("grad", "an input", input));
  std::vector<Tensor> results;
  for (Variable& gradient : BackwardPass("grad", outputs, grad_outputs)
                                .run(wanted, retain_graph.value_or(create_graph))) {
    WEFT_CHECK(gradient.value || allow_unused,
               "grad: no output depends on input {}. Pass allow_unused = true if that is intended.",
               results.size());
    results.push_back(gradient.value ? make_tensor(std::move(gradient)) : Tensor());
  }
  return results;
}

bool Tensor::requires_grad() const { return static_cast<bool>(history_of(impl_of(*this))); }

bool Tensor::is_leaf() const {
  const HistoryRef& history = history_of(impl_of(*this));
  return !history || history->is_leaf();
}

Tensor& Tensor::requires_grad_(bool requires_grad) const {
  if (requires_grad == this->requires_grad()) return chain(*this);
  WEFT_CHECK(is_leaf(), "requires_grad_: only a leaf can stop requiring grad. Use detach().");
  WEFT_CHECK(is_floating_point(),
             "requires_grad_: a tensor of {} cannot have a gradient. "
             "Convert it with to(kFloat32).",
             scalar_type());
  // A view that becomes a leaf is a base from now on.
  impl_->base = nullptr;
  impl_->viewed_without_grad = false;
  ++impl_->revision;
  impl_->history = {};
  if (requires_grad) {
    impl_->history = HistoryRef::make(Operation{Op::kInput, impl_->dtype, impl_->layout.sizes});
    impl_->history->receiver = impl_;
  }
  return chain(*this);
}

const Tensor& Tensor::grad() const { return impl_of(*this).grad; }

Tensor& Tensor::mutable_grad() const { return impl_of(*this).grad; }

Tensor Tensor::detach() const {
  return detail::TensorAccess::make(impl_of(*this).storage, layout_of(*this));
}

void Tensor::retain_grad() const {
  required_history("retain_grad", "the tensor", *this)->receiver = impl_;
}

unsigned Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  auto& hooks = required_history("register_hook", "the tensor", *this)->hooks;
  hooks.push_back(std::move(hook));
  return static_cast<unsigned>(hooks.size()) - 1;
}

void Tensor::remove_hook(unsigned number) const {
  auto& hooks = required_history("remove_hook", "the tensor", *this)->hooks;
  WEFT_CHECK(number < hooks.size(), "remove_hook: the tensor has no hook {}", number);
  hooks[number] = nullptr;
}

}  // namespace weft
