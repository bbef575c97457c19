// Memory shared with NumPy and DLPack. weft/_dlpack.py negotiates with the other library.
#pragma once
#include <nanobind/ndarray.h>

#include "frontend/python/objects.h"

namespace weft::python {

/// A tensor over a NumPy array, or anything else with `__dlpack__` or a buffer. If that is
/// read-only, writes to the tensor are refused.
Tensor share_array(nb::handle array);
/// From a DLPack capsule or a buffer. Unless `copy` says which, it is copied only if no tensor can
/// lie over its memory.
Tensor import_array(nb::handle array, std::optional<bool> copy);
/// Only to read. It shares even misaligned memory, if that is the CPU's. Its storage starts
/// `offset` elements earlier.
Tensor borrow_array(nb::handle array, int64_t offset);

/// The tensor's storage is shared until the last such export is released.
nb::object to_numpy(const Tensor& tensor);
nb::object to_capsule(const Tensor& tensor, bool versioned, bool is_copy);
/// The kind of device and its number.
std::pair<int, int> dlpack_device(const Tensor& tensor);

/// Adds the context manager `UnchangedGuard`.
void add_unchanged_guard(nb::module_& module);

}  // namespace weft::python
