// Nested Python sequences to and from tensors.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// `weft.tensor`: a private copy of a number, an array, a tensor or evenly nested sequences of
/// them.
Tensor copy_of(nb::handle data, const TensorOptions& options);
/// `weft.as_tensor`: a tensor or an array keeps its memory, and its dtype.
Tensor shared_or_copied(nb::handle data, std::optional<ScalarType> dtype);

nb::object to_list(const Tensor& tensor);

}  // namespace weft::python
