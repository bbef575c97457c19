// Python callables inside autograd. They run on the thread that calls `backward`, which has the
// GIL.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

void set_grad(const Tensor& tensor, const Tensor& grad);
nb::object register_hook(const Tensor& tensor, nb::handle hook);

/// Calls `forward(context)` now, and `backward(context, gradients)` when they are needed.
std::vector<Tensor> apply_function(std::string_view name, nb::handle arguments, nb::handle forward,
                                   nb::handle backward, nb::handle jvp);
void add_context_class(nb::module_& module);

}  // namespace weft::python
