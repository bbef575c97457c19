#include "frontend/python/arguments.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "frontend/tensor/tensor_impl.h"
#include "support/check.h"

namespace weft::python {
namespace {

// Keywords that PyTorch takes, and the parameter that each stands for.
constexpr auto kOtherKeywords = std::to_array<std::pair<const char*, std::string_view>>({
    {"input", "self"},
    {"tensor", "self"},
    {"axis", "dim"},
    {"keepdims", "keepdim"},
    {"value", "src"},
    {"from", "a"},
    {"to", "b"},
    {"split_size_or_sections", "split_size"},
    {"sizes", "size"},
    {"x", "self"},
    {"A", "self"},
    {"A", "triangle"},
    {"B", "other"},
    {"y", "other"},
    {"N", "columns"},
    {"LU", "factors"},
    {"LU_data", "factors"},
    {"LU_pivots", "pivots"},
    {"sections", "indices_or_sections"},
    {"indices", "indices_or_sections"},
});

bool names(PyObject* keyword, const Parameter& parameter) {
  const auto is = [&](const char* name) {
    return PyUnicode_CompareWithASCIIString(keyword, name) == 0;
  };
  return is(parameter.name) || std::ranges::any_of(kOtherKeywords, [&](const auto& other) {
           return other.second == parameter.name && is(other.first);
         });
}

// A 0-d tensor can stand for its number, unless that would lose its gradient, or it has one
// for each example.
bool is_number(nb::handle object) {
  const Tensor* tensor = tensor_in(object);
  return tensor != nullptr ? tensor->dim() == 0 && !has_derivative(*tensor) && !is_example(*tensor)
                           : number_in(object).has_value();
}

bool is_list_of(nb::handle object, bool (*is_item)(nb::handle)) {
  if (!is_list(object)) return false;
  const bool is_tuple = PyTuple_Check(object.ptr());
  const auto item_at = is_tuple ? PyTuple_GetItem : PyList_GetItem;
  // Looking at an item can run Python code, which may shorten a list.
  for (Py_ssize_t k = 0; k < (is_tuple ? PyTuple_Size : PyList_Size)(object.ptr()); ++k) {
    if (!is_item(nb::borrow(item_at(object.ptr(), k)))) return false;
  }
  return true;
}

bool is_tensor(nb::handle object) { return tensor_in(object) != nullptr; }

bool is_of_kind(nb::handle object, Kind kind) {
  switch (kind) {
    case Kind::kTensor: return is_tensor(object);
    case Kind::kTensors: return is_list_of(object, is_tensor);
    case Kind::kScalar: return is_number(object);
    case Kind::kFloat: return is_number(object) && !PyComplex_Check(object.ptr());
    case Kind::kOperand: return is_operand(object);
    case Kind::kInt: return is_integer(object);
    case Kind::kInts: return is_list_of(object, is_integer) || is_integer(object);
    case Kind::kShape: return is_list_of(object, is_integer);
    case Kind::kBool: return PyBool_Check(object.ptr()) || is_numpy(object, "bool_");
    case Kind::kStr: return nb::isinstance<nb::str>(object);
    case Kind::kDtype: return dtype_in(object).has_value();
    case Kind::kDevice: return device_in(object).has_value();
    case Kind::kFormat: return format_in(object).has_value();
    case Kind::kGenerator: return nb::isinstance<Generator>(object);
    case Kind::kObject: break;
  }
  return true;
}

}  // namespace

bool is_integer(nb::handle object) {
  if (PyLong_Check(object.ptr())) return !PyBool_Check(object.ptr());
  if (const Tensor* tensor = tensor_in(object))
    return tensor->numel() == 1 && isIntegralType(tensor->scalar_type(), false);
  return PyIndex_Check(object.ptr()) != 0 && !is_numpy(object, "ndarray");
}

int64_t to_integer(nb::handle object) {
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Dims to_integers(nb::handle object) {
  if (!is_list(object)) return {to_integer(object)};
  Dims numbers;
  for (const nb::handle item : object) numbers.push_back(to_integer(item));
  return numbers;
}

bool Arguments::match(std::span<const Parameter> parameters, const Call& call,
                      std::optional<size_t> skipped) {
  std::fill_n(slots_.begin(), parameters.size(), nb::handle());
  for (size_t k = 0; k < call.positional.size(); ++k) {
    if (k == parameters.size() || parameters[k].is_keyword_only) return false;
    slots_[k] = call.positional[k];
    if (!parameters[k].is_variadic || is_list(slots_[k])) continue;
    nb::list items;
    for (PyObject* item : call.positional.subspan(k)) items.append(nb::handle(item));
    slots_[k] = gathered_ = std::move(items);
    break;
  }
  for (size_t k = 0; k < call.keyword_names.size(); ++k) {
    if (k == skipped) continue;
    size_t slot = 0;
    while (slot < parameters.size() &&
           (slots_[slot].is_valid() || !names(call.keyword_names[k], parameters[slot])))
      ++slot;
    if (slot == parameters.size()) return false;
    slots_[slot] = call.keyword_values[k];
  }
  for (size_t k = 0; k < parameters.size(); ++k) {
    const Parameter& parameter = parameters[k];
    const bool fits = slots_[k].is_valid() ? (parameter.takes_none && slots_[k].is_none()) ||
                                                 is_of_kind(slots_[k], parameter.kind)
                                           : parameter.has_default;
    if (!fits) return false;
  }
  return true;
}

template <>
const Tensor& Arguments::get<Tensor>(size_t slot) const {
  return *tensor_in(slots_[slot]);
}

template <>
std::vector<Tensor> Arguments::get<std::vector<Tensor>>(size_t slot) const {
  return to_tensors(slots_[slot]);
}

template <>
Scalar Arguments::get<Scalar>(size_t slot) const {
  const Tensor* tensor = tensor_in(slots_[slot]);
  return tensor != nullptr ? tensor->item() : number_in(slots_[slot]).value();
}

template <>
Operand Arguments::get<Operand>(size_t slot) const {
  const Tensor* tensor = tensor_in(slots_[slot]);
  return tensor != nullptr ? Operand(*tensor) : number_in(slots_[slot]).value();
}

template <>
int64_t Arguments::get<int64_t>(size_t slot) const {
  return to_integer(slots_[slot]);
}
template <>
Dims Arguments::get<Dims>(size_t slot) const {
  return to_integers(slots_[slot]);
}
template <>
double Arguments::get<double>(size_t slot) const {
  return get<Scalar>(slot).toDouble();
}
template <>
bool Arguments::get<bool>(size_t slot) const {
  return get<Scalar>(slot).toBool();
}
template <>
std::string_view Arguments::get<std::string_view>(size_t slot) const {
  return nb::cast<std::string_view>(slots_[slot]);
}
template <>
ScalarType Arguments::get<ScalarType>(size_t slot) const {
  return dtype_in(slots_[slot]).value();
}
template <>
Device Arguments::get<Device>(size_t slot) const {
  return device_in(slots_[slot]).value();
}
template <>
MemoryFormat Arguments::get<MemoryFormat>(size_t slot) const {
  return format_in(slots_[slot]).value();
}
template <>
Generator Arguments::get<Generator>(size_t slot) const {
  return nb::cast<Generator>(slots_[slot]);
}
template <>
nb::handle Arguments::get<nb::handle>(size_t slot) const {
  return slots_[slot];
}

Dims Arguments::ints_or(size_t slot, IntArrayRef fallback) const {
  return slots_[slot].is_valid() ? get<Dims>(slot) : to_dims(fallback);
}

TensorOptions Arguments::options(size_t first) const {
  const std::optional<nb::handle> layout = optional<nb::handle>(first + 1);
  const TensorOptions options = TensorOptions()
                                    .dtype(optional<ScalarType>(first))
                                    .layout(layout ? layout_in(*layout) : kStrided)
                                    .requires_grad(optional<bool>(first + 3).value_or(false))
                                    .pinned_memory(optional<bool>(first + 4).value_or(false));
  const std::optional<Device> device = optional<Device>(first + 2);
  return device ? options.device(*device) : options;
}

}  // namespace weft::python
