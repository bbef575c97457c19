// weft's values as Python objects, and back.
#pragma once
#include <nanobind/nanobind.h>

#include <optional>
#include <string>

#include "frontend/python/tensor_class.h"
#include "weft/custom_function.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"

namespace weft::python {

/// Call once.
void load_types();
/// A name from `weft._types`.
nb::object helper(const char* name);

// Each gives nothing if the object is of another type.
/// A Python or NumPy number.
std::optional<Scalar> number_in(nb::handle object);
std::optional<ScalarType> dtype_in(nb::handle object);
std::optional<MemoryFormat> format_in(nb::handle object);
std::optional<Device> device_in(nb::handle object);
/// It throws instead.
LayoutKind layout_in(nb::handle object);
/// Whether it is an instance of the NumPy class of that name. This does not import NumPy.
bool is_numpy(nb::handle object, const char* class_name);
inline bool is_list(nb::handle object) {
  return nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object);
}

/// None, a tensor, or a sequence of those; None within it is an undefined tensor.
std::vector<Tensor> to_tensors(nb::handle object);

nb::object to_python(const std::vector<Tensor>& tensors);
nb::object to_python(const std::tuple<Tensor, Tensor>& values_and_indices);
nb::object to_python(const Scalar& number);
nb::object to_python(IntArrayRef numbers);
nb::object to_python(ScalarType dtype);
nb::object to_python(Device device);
nb::object to_python(const std::string& text);
inline nb::object to_python(nb::object object) { return object; }
template <typename T>
  requires std::is_arithmetic_v<T>
nb::object to_python(T number) {
  return to_python(Scalar(number));
}
/// `fields` has the names, with spaces between them.
nb::object named_tuple(const char* name, const char* fields, const std::vector<Tensor>& tensors);
nb::object make_size(IntArrayRef sizes);

/// Sets Python's error from the exception being handled, with the type that PyTorch would raise.
void raise_in_python() noexcept;

}  // namespace weft::python
