// What makes a Python optimiser's step happen wholly or not at all.
#pragma once
#include "frontend/python/objects.h"

namespace weft::python {

/// Makes the calls as one op, and gives the last one's result. If all of them are compiled code,
/// Python handles no signal between them. Should the op be undone, `undo()` is called, unless it is
/// None.
nb::object call_as_one_op(nb::handle calls, nb::handle undo);

/// The rules of frontend/optim/more_rules.h. `options` maps their names to floats, and `state` is a
/// dictionary of tensors.
void update_by_name(std::string_view name, const Tensor& parameter, const Tensor& gradient,
                    const Tensor& steps, nb::handle options, nb::handle state);
Tensor lbfgs_step(TensorList parameters, nb::handle options, nb::handle state, nb::handle closure);

}  // namespace weft::python
