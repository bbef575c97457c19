#include "frontend/python/optimizer.h"

#include <memory>

#include "frontend/optim/more_rules.h"
#include "frontend/python/gil.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"

namespace weft::python {
namespace {

// A journal entry may end without Python's lock, or at a thread's exit, after Python itself.
std::function<void()> callable_anywhere(nb::handle function) {
  const std::shared_ptr<PyObject> held(function.inc_ref().ptr(), [](PyObject* object) {
    if (nb::is_alive()) with_gil([&] { Py_DECREF(object); });
  });
  // The rest must still be undone, so an exception is reported as one from a finaliser is.
  return [held] {
    with_gil([&] {
      if (!nb::steal(PyObject_CallNoArgs(held.get())).is_valid()) PyErr_WriteUnraisable(held.get());
    });
  };
}

class Store final : public nn::OptimizerStore {
 public:
  Store(nb::handle options, nb::handle state)
      : options_(options), state_(nb::cast<nb::dict>(state)) {}

  double option(const std::string& name) const override {
    return nb::cast<double>(options_[name.c_str()]);
  }
  Tensor state(const std::string& name, const std::function<Tensor()>& initial) override {
    if (!state_.contains(name.c_str())) state_[name.c_str()] = to_python(initial());
    const Tensor* tensor = tensor_in(nb::object(state_[name.c_str()]));
    WEFT_CHECK_AS(TypeError, tensor != nullptr, "the optimiser's {} is not a tensor", name);
    return *tensor;
  }

 private:
  nb::handle options_;
  nb::dict state_;
};

}  // namespace

void update_by_name(std::string_view name, const Tensor& parameter, const Tensor& gradient,
                    const Tensor& steps, nb::handle options, nb::handle state) {
  Store store(options, state);
  nn::update_by_name(name, parameter, gradient, nn::count_step(steps), store);
}

Tensor lbfgs_step(TensorList parameters, nb::handle options, nb::handle state, nb::handle closure) {
  Store store(options, state);
  return nn::lbfgs_step(parameters, store, [&] { return to_tensors(closure()).at(0); });
}

nb::object call_as_one_op(nb::handle calls, nb::handle undo) {
  nb::object result = nb::none();
  run_as_one_op([&] {
    if (!undo.is_none()) add_to_journal({.undo = callable_anywhere(undo)});
    for (const nb::handle call : calls) result = call();
  });
  return result;
}

}  // namespace weft::python
