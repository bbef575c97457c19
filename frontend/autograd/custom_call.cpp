#include "frontend/autograd/custom_call.h"

#include <algorithm>

#include "frontend/autograd/aliasing.h"
#include "frontend/ops/broadcast.h"
#include "support/check.h"
#include "weft/functions.h"

namespace weft::detail {
namespace {

bool needs_grad(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

std::optional<size_t> find(TensorList list, const Tensor& tensor) {
  const auto* found =
      std::ranges::find_if(list, [&](const Tensor& x) { return x.is_same(tensor); });
  return found == list.end() ? std::nullopt : std::optional<size_t>(found - list.begin());
}

}  // namespace

CustomCall::List CustomCall::apply(const std::string& name, const List& arguments,
                                   const Forward& forward, Backward backward) {
  const auto call = std::make_shared<CustomCall>();
  call->name_ = name;
  call->backward_ = std::move(backward);
  const HistoryRef self = HistoryRef::make(Operation{Op::kCustom, kFloat32});
  self->call = call;
  for (const Tensor& argument : arguments) {
    call->arguments_.emplace_back();
    self->edges.emplace_back();
    if (!argument.defined()) continue;
    call->context_.needs_grad_.push_back(argument.requires_grad());
    call->arguments_.back() = {argument.scalar_type(), to_dims(argument.sizes()),
                               argument.device()};
    self->edges.back().source = history_of(impl_of(argument));
  }
  List results;
  {
    const NoGradGuard no_grad;
    results = forward(&call->context_);
  }
  if (!GradMode::is_enabled() || std::ranges::none_of(arguments, needs_grad)) return results;
  return call->adopt_outputs(self, arguments, results);
}

HistoryRef CustomCall::output_history(const HistoryRef& self, size_t number) const {
  const auto& [dtype, sizes, device] = outputs_[number];
  Operation operation{Op::kCustom, real_type(dtype), sizes, ResultNumber{static_cast<int>(number)}};
  if (isComplexType(dtype)) operation.sizes.push_back(2);
  HistoryRef history = HistoryRef::make(std::move(operation));
  history->edges.push_back({self, {}, kFloat32, {}});
  return history;
}

CustomCall::List CustomCall::adopt_outputs(const HistoryRef& self, const List& arguments,
                                           const List& results) {
  const List dirty = std::exchange(context_.dirty_, {});
  const List constants = std::exchange(context_.non_differentiable_, {});
  const auto is_differentiable = [&](const Tensor& result) {
    return result.defined() && is_inexact(result.scalar_type()) && !find(constants, result);
  };
  for (const Tensor& tensor : std::exchange(context_.saved_, {})) {
    Saved& saved = saved_.emplace_back();
    if (!tensor.defined()) continue;
    saved.variable = read(tensor);
    const bool is_plain_argument = find(arguments, tensor) && !find(dirty, tensor);
    if (is_differentiable(tensor) && !is_plain_argument) saved.output = find(results, tensor);
  }
  List outputs;
  for (const Tensor& result : results) {
    outputs_.push_back(result.defined()
                           ? Form{result.scalar_type(), to_dims(result.sizes()), result.device()}
                           : Form{});
    if (!is_differentiable(result)) {
      outputs.push_back(result.defined() ? result.detach() : result);
    } else if (HistoryRef history = output_history(self, outputs.size()); find(dirty, result)) {
      check_write_is_trackable(impl_of(result), true);
      rebase_history(result, std::move(history));
      outputs.push_back(result);
    } else {
      outputs.push_back(make_tensor({read(result).value, std::move(history), result.is_complex()},
                                    copy_layout(layout_of(result))));
    }
  }
  return outputs;
}

// As in PyTorch, a gradient may have any shape that the argument broadcasts to.
Variable CustomCall::fit_gradient(const Tensor& gradient, size_t argument) const {
  const auto& [dtype, sizes, device] = arguments_[argument];
  const int64_t added = gradient.dim() - std::ssize(sizes);
  Axes summed = 0;
  bool fits = added >= 0;
  for (int64_t dim = 0; fits && dim < gradient.dim(); ++dim) {
    const int64_t size = dim < added ? 1 : sizes[dim - added];
    if (size != gradient.size(dim)) summed |= axis_bit(dim);
    fits = size == 1 || size == gradient.size(dim);
  }
  WEFT_CHECK(fits, "{}: returned a gradient of shape {} for argument {}, which has shape {}", name_,
             gradient.sizes(), argument, IntArrayRef(sizes));
  WEFT_CHECK(gradient.device() == device,
             "{}: returned a gradient on {} for argument {}, which is on {}", name_,
             gradient.device().str(), argument, device.str());
  const RecordOn place(device);
  return read(gradient).reduce(Op::kSum, summed).reshape(sizes).cast(dtype).parts();
}

std::vector<Variable> CustomCall::backward(const HistoryRef& self,
                                           const std::map<size_t, Variable>& of_outputs) {
  WEFT_CHECK(!lost_saved_,
             "{}: its saved tensors were freed by an earlier backward pass. Pass "
             "retain_graph = true to that pass to go through a graph twice.",
             name_);
  List given(outputs_.size());
  for (size_t k = 0; k < given.size(); ++k) {
    const auto& [dtype, sizes, device] = outputs_[k];
    if (const auto found = of_outputs.find(k); found != of_outputs.end()) {
      given[k] = make_tensor(isComplexType(dtype) ? found->second.as_complex() : found->second);
    } else if (context_.materializes_) {
      given[k] = zeros(sizes, TensorOptions(dtype).device(device));
    }
  }
  // The tensors are lent for this call only, since they may own it.
  const std::unique_ptr<List, void (*)(List*)> loan(&context_.saved_,
                                                    [](List* list) { list->clear(); });
  for (auto [variable, output] : saved_) {
    const AutoGradMode tracked(true);
    if (output) variable.history = output_history(self, *output);
    loan->push_back(variable.value ? make_tensor(std::move(variable)) : Tensor());
  }
  const List returned = backward_(&context_, std::move(given));
  WEFT_CHECK(returned.size() >= arguments_.size() &&
                 std::none_of(returned.begin() + std::ssize(arguments_), returned.end(),
                              std::mem_fn(&Tensor::defined)),
             "{}: returned {} gradients for {} arguments", name_, returned.size(),
             arguments_.size());
  std::vector<Variable> gradients(arguments_.size());
  for (size_t k = 0; k < gradients.size(); ++k) {
    if (returned[k].defined() && self->edges[k].source) gradients[k] = fit_gradient(returned[k], k);
  }
  return gradients;
}

void CustomCall::release() {
  lost_saved_ |= !saved_.empty();
  saved_.clear();
}

autograd::variable_list apply_custom(const std::string& name,
                                     const autograd::variable_list& arguments,
                                     const CustomCall::Forward& forward,
                                     CustomCall::Backward backward) {
  return CustomCall::apply(name, arguments, forward, std::move(backward));
}

}  // namespace weft::detail
