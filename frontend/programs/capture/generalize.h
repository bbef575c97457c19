#pragma once
#include "frontend/programs/capture/trace_function.h"

namespace weft {

/// Traces a function whose inputs have symbolic sizes.
///
/// Tensors have plain sizes, so the function is traced at three values of each symbol, and every
/// size in its graph is interpolated as a polynomial:
///
///     tokens = 5, 6, 7  ->  a view of 60, 72, 84 elements  ->  12*tokens
///
/// So is a constant that is such a size, its root or the reciprocal of either, as in a mean. The
/// result is checked against traces at other sizes, near and far, and it throws if they disagree.
TracedCall trace_for_any_size(const Traceable& function, const Interface& interface, Device device);

}  // namespace weft
