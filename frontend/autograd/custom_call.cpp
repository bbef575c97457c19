// A user's `autograd::Function`, as an `OwnDerivative`.
#include <algorithm>

#include "frontend/autograd/aliasing.h"
#include "frontend/autograd/own_derivative.h"
#include "frontend/autograd/tangents.h"
#include "frontend/ops/broadcast.h"
#include "support/check.h"
#include "weft/custom_function.h"
#include "weft/functions.h"

namespace weft::detail {
namespace {

using List = autograd::variable_list;

std::optional<size_t> find(TensorList list, const Tensor& tensor) {
  const auto* found =
      std::ranges::find_if(list, [&](const Tensor& x) { return x.is_same(tensor); });
  return found == list.end() ? std::nullopt : std::optional<size_t>(found - list.begin());
}

// Of an argument or an output. It has no dtype if that is no tensor.
struct Form {
  explicit Form(const Tensor& tensor) {
    if (!tensor.defined()) return;
    dtype = tensor.scalar_type();
    sizes = to_dims(tensor.sizes());
    device = tensor.device();
  }

  Tensor zeros() const {
    return weft::zeros(sizes, TensorOptions(dtype.value_or(kFloat32)).device(device));
  }
  Tensor tensor_of(const Variable& stored) const {
    return make_tensor(isComplexType(dtype.value_or(kFloat32)) ? stored.as_complex() : stored);
  }

  std::optional<ScalarType> dtype;
  Dims sizes;
  Device device = kCPU;
};

}  // namespace

class CustomCall : public std::enable_shared_from_this<CustomCall> {
 public:
  CustomCall(std::string name, CustomDerivative backward, CustomDerivative jvp)
      : name_(std::move(name)), backward_(std::move(backward)), jvp_(std::move(jvp)) {}

  List apply(const List& arguments,
             const std::function<List(autograd::AutogradContext*)>& forward) {
    std::vector<HistoryRef> sources;
    for (const Tensor& argument : arguments) {
      arguments_.emplace_back(argument);
      sources.push_back(argument.defined() ? in_grad_mode(history_of(impl_of(argument)))
                                           : HistoryRef());
      if (argument.defined())
        context_.needs_grad_.push_back(argument.requires_grad() || has_tangent(sources.back()));
    }
    List results;
    {
      const NoDerivatives untracked;
      results = forward(&context_);
    }
    const auto matters = [](const HistoryRef& x) { return is_tracked(x) || has_tangent(x); };
    return std::ranges::any_of(sources, matters) ? adopt(sources, arguments, results) : results;
  }

 private:
  OwnDerivative derivative() {
    OwnDerivative made{.name = name_};
    made.pull_back = std::bind_front(&CustomCall::pull_back, shared_from_this());
    if (jvp_) made.push_forward = std::bind_front(&CustomCall::push_forward, shared_from_this());
    return made;
  }

  List adopt(const std::vector<HistoryRef>& sources, const List& arguments, const List& results) {
    const List dirty = std::exchange(context_.dirty_, {});
    const List constants = std::exchange(context_.non_differentiable_, {});
    const auto is_differentiable = [&](const Tensor& result) {
      return result.defined() && is_inexact(result.scalar_type()) && !find(constants, result);
    };
    OwnDerivative own = derivative();
    for (const Tensor& tensor : std::exchange(context_.saved_, {})) {
      OwnDerivative::Saved& saved = own.saved.emplace_back();
      if (!tensor.defined()) continue;
      saved.variable = read(tensor);
      const bool is_plain_argument = find(arguments, tensor) && !find(dirty, tensor);
      if (is_differentiable(tensor) && !is_plain_argument) saved.output = find(results, tensor);
    }
    for (const Tensor& result : results) {
      outputs_.emplace_back(result);
      own.outputs.push_back(is_differentiable(result)
                                ? Operation{Op::kCustom, real_type(result.scalar_type()),
                                            impl_of(result).stored_layout().sizes}
                                : Operation{Op::kCustom, kBool});
    }
    const std::vector<Operation> types = own.outputs;
    const HistoryRef self = completed(call_history(sources, std::move(own)));
    List outputs;
    for (const Tensor& result : results) {
      HistoryRef history =
          part_history(self, static_cast<int>(outputs.size()), types[outputs.size()]);
      if (!is_differentiable(result)) {
        outputs.push_back(result.defined() ? result.detach() : result);
      } else if (find(dirty, result)) {
        check_write_is_trackable(impl_of(result), history);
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
  Variable fit(const Tensor& given, const Form& form, const char* what, size_t number) const {
    const auto& [dtype, sizes, device] = form;
    const int64_t added = given.dim() - std::ssize(sizes);
    Axes summed = 0;
    bool fits = added >= 0;
    for (int64_t dim = 0; fits && dim < given.dim(); ++dim) {
      const int64_t size = dim < added ? 1 : sizes[dim - added];
      if (size != given.size(dim)) summed |= axis_bit(dim);
      fits = size == 1 || size == given.size(dim);
    }
    const std::string returned = fmt::format("{}: returned a {}", name_, what);
    const char* owner = what == std::string_view("gradient") ? "argument" : "output";
    WEFT_CHECK(fits, "{} of shape {} for {} {}, which has shape {}", returned, given.sizes(), owner,
               number, IntArrayRef(sizes));
    WEFT_CHECK(given.device() == device, "{} on {} for {} {}, which is on {}", returned,
               given.device().str(), owner, number, device.str());
    const RecordOn place(device);
    return read(given).reduce(Op::kSum, summed).reshape(sizes).cast(*dtype).parts();
  }

  // The tensors are lent for this call only, since they may own it.
  List call(const CustomDerivative& function, const Variables& saved, List given) {
    const std::unique_ptr<List, void (*)(List*)> loan(&context_.saved_,
                                                      [](List* list) { list->clear(); });
    for (const Variable& variable : saved) {
      const AutoGradMode tracked(true);
      loan->push_back(variable.value ? make_tensor(variable) : Tensor());
    }
    return function(&context_, std::move(given));
  }

  Variables pull_back(const Variables& saved, const OwnDerivative::Gradients& of_outputs,
                      const std::vector<bool>& wanted) {
    List given(outputs_.size());
    for (size_t k = 0; k < given.size(); ++k) {
      if (const auto found = of_outputs.find(k); found != of_outputs.end()) {
        given[k] = outputs_[k].tensor_of(found->second);
      } else if (context_.materializes_) {
        given[k] = outputs_[k].zeros();
      }
    }
    const List returned = call(backward_, saved, std::move(given));
    WEFT_CHECK(returned.size() >= arguments_.size() &&
                   std::none_of(returned.begin() + std::ssize(arguments_), returned.end(),
                                std::mem_fn(&Tensor::defined)),
               "{}: returned {} gradients for {} arguments", name_, returned.size(),
               arguments_.size());
    Variables gradients(arguments_.size());
    for (size_t k = 0; k < gradients.size(); ++k) {
      if (returned[k].defined() && wanted[k])
        gradients[k] = fit(returned[k], arguments_[k], "gradient", k);
    }
    return gradients;
  }

  Variables push_forward(const Variables& saved, const Variables& tangents) {
    List given(arguments_.size());
    for (size_t k = 0; k < given.size(); ++k) {
      if (tangents[k].value) {
        given[k] = arguments_[k].tensor_of(tangents[k]);
      } else if (arguments_[k].dtype && context_.materializes_) {
        given[k] = arguments_[k].zeros();
      }
    }
    const List returned = call(jvp_, saved, std::move(given));
    WEFT_CHECK(returned.size() == outputs_.size(), "{}: returned {} tangents for {} outputs", name_,
               returned.size(), outputs_.size());
    Variables found(outputs_.size());
    for (size_t k = 0; k < found.size(); ++k) {
      if (returned[k].defined() && outputs_[k].dtype)
        found[k] = fit(returned[k], outputs_[k], "tangent", k);
    }
    return found;
  }

  std::string name_;
  CustomDerivative backward_, jvp_;
  autograd::AutogradContext context_;
  std::vector<Form> arguments_, outputs_;
};

List apply_custom(const std::string& name, const List& arguments,
                  const std::function<List(autograd::AutogradContext*)>& forward,
                  CustomDerivative backward, CustomDerivative jvp) {
  return std::make_shared<CustomCall>(name, std::move(backward), std::move(jvp))
      ->apply(arguments, forward);
}

}  // namespace weft::detail
