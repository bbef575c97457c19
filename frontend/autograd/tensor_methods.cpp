// What autograd adds to a tensor: its place in the graph, its gradient and its hooks.
#include <cctype>

#include "frontend/autograd/aliasing.h"
#include "frontend/autograd/own_derivative.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/tensor/tensor_undo.h"
#include "weft/autograd.h"

namespace weft {
namespace {

// `index_select` gives `IndexSelectBackward0`.
std::string node_name(const History& history) {
  if (history.operation.op == Op::kCustom && !history.edges[0].source->call->name.empty())
    return history.edges[0].source->call->name;
  std::string name;
  bool starts_word = true;
  for (const char letter :
       history.name != nullptr ? history.name : op_def(history.operation.op).name) {
    if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return name + "Backward0";
}

}  // namespace

bool Tensor::requires_grad() const { return is_tracked(history_of(any_impl_of(*this))); }

bool Tensor::is_leaf() const {
  const HistoryRef& history = history_of(any_impl_of(*this));
  return !is_tracked(history) || history->is_leaf();
}

std::shared_ptr<autograd::Node> Tensor::grad_fn() const {
  return is_leaf() ? nullptr : std::make_shared<autograd::Node>(node_name(*impl_->history));
}

Tensor& Tensor::requires_grad_(bool requires_grad) const {
  // A view that was made with gradients off follows its base, until it is made a leaf of its own.
  const bool follows_base = is_leaf() && impl_->viewed_without_grad;
  if (follows_base ? !requires_grad : requires_grad == this->requires_grad()) return chain(*this);
  WEFT_CHECK(is_leaf(), "requires_grad_: only a leaf can stop requiring grad. Use detach().");
  WEFT_CHECK(is_inexact(scalar_type()),
             "requires_grad_: a tensor of {} cannot have a gradient. Convert it to a "
             "floating-point dtype.",
             scalar_type());
  make_leaf(*this, requires_grad);
  return chain(*this);
}

const Tensor& Tensor::grad() const { return any_impl_of(*this).grad; }

Tensor& Tensor::mutable_grad() const { return any_impl_of(*this).grad; }

Tensor ShapeOps::detach(const Tensor& self) {
  return make_alias(self, layout_of(self), self.scalar_type());
}

Tensor& ShapeOps::detach_(const Tensor& self) {
  WEFT_CHECK(!impl_of(self).base, "cannot detach a view in place. Use detach().");
  make_leaf(self, false);
  impl_of(self).history = {};
  return chain(self);
}

// A history is of one shape and dtype, so a leaf that changes either gets a new one.
void Tensor::set_data(const Tensor& other) const {
  const TensorImpl& source = any_impl_of(other);
  const bool keeps_history = !requires_grad() || (impl_->layout.sizes == source.layout.sizes &&
                                                  scalar_type() == other.scalar_type());
  WEFT_CHECK(keeps_history || (is_leaf() && is_inexact(other.scalar_type())),
             "set_data: a tensor that requires grad cannot become {} of shape {}",
             other.scalar_type(), other.sizes());
  Clock::tick();
  journal_form(impl_,
               impl_->storage == source.storage ? Replaces::kLayoutOrHistory : Replaces::kStorage);
  const bool keeps_kind = is_complex() == other.is_complex();  // A hook is made for one kind.
  impl_->storage = source.storage;
  impl_->layout = source.layout;
  impl_->dtype = source.dtype;
  impl_->quantizer = source.quantizer;
  impl_->pattern = source.pattern;
  impl_->base = nullptr;
  if (!requires_grad()) impl_->history = {};
  if (keeps_history) return;
  auto hooks = impl_->history->hooks;
  impl_->history = {};
  make_leaf(*this, true);
  if (keeps_kind) impl_->history->hooks = std::move(hooks);
}

void Tensor::retain_grad() const {
  auto& receiver = required_history("retain_grad", "the tensor", *this)->receiver;
  // Threads may name one leaf among the inputs of their backward passes.
  if (receiver.lock() != impl_) receiver = impl_;
}

// A history's hooks see stored elements, and always return a gradient.
unsigned Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  WEFT_CHECK(layout() == kStrided, "register_hook: the tensor is sparse. Hook its values().");
  auto& hooks = required_history("register_hook", "the tensor", *this)->hooks;
  hooks.emplace_back([hook = std::move(hook), is_complex = is_complex()](const Tensor& stored) {
    const Tensor given = is_complex ? make_tensor(read(stored).as_complex()) : stored;
    const Tensor returned = hook(given);
    const Tensor& next = returned.defined() ? returned : given;
    WEFT_CHECK(next.sizes() == given.sizes() && next.scalar_type() == given.scalar_type(),
               "register_hook: a hook turned a {} gradient of shape {} into {} of shape {}",
               given.scalar_type(), given.sizes(), next.scalar_type(), next.sizes());
    WEFT_CHECK(next.device() == given.device(),
               "register_hook: a hook moved a gradient from {} to {}", given.device().str(),
               next.device().str());
    return is_complex ? view_as_real(next) : next;
  });
  return static_cast<unsigned>(hooks.size()) - 1;
}

void Tensor::remove_hook(unsigned number) const {
  auto& hooks = required_history("remove_hook", "the tensor", *this)->hooks;
  WEFT_CHECK(number < hooks.size(), "remove_hook: the tensor has no hook {}", number);
  hooks[number] = nullptr;
}

}  // namespace weft
