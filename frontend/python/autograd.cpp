#include "frontend/python/autograd.h"

#include "frontend/tensor/tensor_impl.h"

namespace weft::python {
namespace {

using autograd::AutogradContext;

// Python may keep this object, but has the context only while `forward` or `backward` runs.
struct Context {
  AutogradContext* lent = nullptr;

  AutogradContext& get() const {
    WEFT_CHECK(lent != nullptr,
               "a function's context can be used only inside its forward and backward");
    return *lent;
  }
};

template <typename... Arguments>
std::vector<Tensor> call_with(AutogradContext* context, nb::handle function,
                              Arguments... arguments) {
  const nb::object object = nb::cast(Context{context});
  const std::unique_ptr<Context, void (*)(Context*)> loan(
      nb::inst_ptr<Context>(object), [](Context* held) { held->lent = nullptr; });
  return to_tensors(function(object, arguments...));
}

}  // namespace

void set_grad(const Tensor& tensor, const Tensor& grad) {
  WEFT_CHECK(!grad.defined() ||
                 (grad.sizes() == tensor.sizes() && grad.scalar_type() == tensor.scalar_type()),
             "grad: {} of shape {} cannot be the gradient of {} of shape {}", grad.scalar_type(),
             grad.sizes(), tensor.scalar_type(), tensor.sizes());
  WEFT_CHECK(!grad.defined() || grad.device() == tensor.device(),
             "grad: the gradient is on {}, but the tensor on {}", grad.device().str(),
             tensor.device().str());
  WEFT_CHECK(!grad.is_same(tensor), "grad: a tensor cannot be its own gradient");
  tensor.mutable_grad() = grad;
}

// The handle empties a cell, so that it keeps neither the tensor nor its graph alive.
nb::object register_hook(const Tensor& tensor, nb::handle hook) {
  WEFT_CHECK_AS(TypeError, PyCallable_Check(hook.ptr()) != 0, "register_hook: {} is not callable",
                nb::inst_name(hook).c_str());
  nb::object handle = helper("RemovableHandle")(hook);
  tensor.register_hook([handle](const Tensor& grad) {
    const nb::object result = handle.attr("_call")(to_python(grad));
    WEFT_CHECK_AS(TypeError, result.is_none() || tensor_in(result) != nullptr,
                  "register_hook: a hook returned {}, not a tensor or None",
                  nb::inst_name(result).c_str());
    return result.is_none() ? Tensor() : *tensor_in(result);
  });
  return handle;
}

std::vector<Tensor> apply_function(std::string_view name, nb::handle arguments, nb::handle forward,
                                   nb::handle backward, nb::handle jvp) {
  const auto derivative = [](nb::handle given) -> weft::detail::CustomDerivative {
    if (given.is_none()) return nullptr;
    return [function = nb::borrow(given)](AutogradContext* context,
                                          const std::vector<Tensor>& tensors) {
      return call_with(context, function, to_python(tensors));
    };
  };
  return weft::detail::apply_custom(
      std::string(name), to_tensors(arguments),
      [&](AutogradContext* context) { return call_with(context, forward); }, derivative(backward),
      derivative(jvp));
}

void add_context_class(nb::module_& module) {
  nb::class_<Context>(module, "_Context")
      .def("save_for_backward",
           [](Context& self, nb::handle tensors) {
             self.get().save_for_backward(to_tensors(tensors));
           })
      .def("saved_tensors",
           [](Context& self) { return to_python(self.get().get_saved_variables()); })
      .def("mark_dirty",
           [](Context& self, nb::handle tensors) { self.get().mark_dirty(to_tensors(tensors)); })
      .def("mark_non_differentiable",
           [](Context& self, nb::handle tensors) {
             self.get().mark_non_differentiable(to_tensors(tensors));
           })
      .def("set_materialize_grads",
           [](Context& self, bool value) { self.get().set_materialize_grads(value); });
}

}  // namespace weft::python
