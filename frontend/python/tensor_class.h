// `weft.Tensor`. The class is made with Python's own API, since an op creates one such object and
// destroys another, and a binding library's registry of instances would cost as much as the op.
#pragma once
#include <nanobind/nanobind.h>

#include <span>

#include "weft/tensor.h"

namespace weft::python {

namespace nb = nanobind;

/// Call once. `more` is added to the class's slots.
nb::handle make_tensor_class(std::span<const PyType_Slot> more);

/// Null if the object is of another type.
const Tensor* tensor_in(nb::handle object);
/// An undefined tensor is None. A tensor has one object at a time, so `x.add_(1) is x`.
nb::object to_python(Tensor tensor);

}  // namespace weft::python
