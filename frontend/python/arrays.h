// Memory shared with NumPy and DLPack, with no copy in either direction.
#pragma once
#include <nanobind/ndarray.h>

#include "frontend/python/objects.h"

namespace weft::python {

/// A tensor over a NumPy array, or anything else with `__dlpack__` or a buffer. If that is
/// read-only, writes to the tensor are refused.
Tensor share_array(nb::handle array);

/// The tensor's storage is shared until the last such export is released.
nb::object to_numpy(const Tensor& tensor);
nb::object to_dlpack(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                     nb::handle device);
/// The kind of device and its number.
std::pair<int, int> dlpack_device(const Tensor& tensor);

}  // namespace weft::python
