#include "frontend/python/objects.h"

#include <cxxabi.h>

#include "frontend/python/errors.h"
#include "frontend/python/gil.h"

#include <nanobind/stl/string.h>

#include "frontend/ops/sparse/forms.h"

namespace weft::python {
namespace {

// In the order of their enum.
constexpr std::array kFormatNames{"contiguous_format", "preserve_format", "channels_last",
                                  "channels_last_3d"};

// The module `weft._types` keeps these alive.
struct {
  nb::handle module, size, ranked, device;
  std::array<nb::handle, kDtypes.size()> dtypes;
  std::array<nb::handle, kFormatNames.size()> formats;
} types;

nb::object owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <typename Item>
nb::object tuple_of(ArrayRef<Item> items) {
  nb::object tuple = owned(PyTuple_New(std::ssize(items)));
  for (size_t k = 0; k < items.size(); ++k)
    PyTuple_SetItem(tuple.ptr(), k, to_python(items[k]).release().ptr());
  return tuple;
}

std::optional<size_t> position_of(nb::handle object, ArrayRef<nb::handle> known) {
  for (size_t k = 0; k < known.size(); ++k) {
    if (known[k].is(object)) return k;
  }
  return std::nullopt;
}

}  // namespace

void load_types() {
  types.module = nb::module_::import_("weft._types").release();
  types.size = helper("Size");
  types.ranked = helper("Ranked");
  types.device = helper("device");
  for (size_t k = 0; k < kDtypes.size(); ++k)
    types.dtypes[k] = helper(to_string(kDtypes[k].dtype).c_str());
  for (size_t k = 0; k < kFormatNames.size(); ++k) types.formats[k] = helper(kFormatNames[k]);
}

nb::object helper(const char* name) { return types.module.attr(name); }

bool is_numpy(nb::handle object, const char* class_name) {
  const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
  return numpy.is_valid() && nb::isinstance(object, numpy.attr(class_name));
}

std::optional<Scalar> number_in(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_CheckExact(raw)) return PyFloat_AsDouble(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return value;
    const uint64_t huge = PyLong_AsUnsignedLongLong(raw);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return huge;
  }
  if (PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  if (PyComplex_Check(raw))
    return std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  if (PyNumber_Check(raw) == 0 || !is_numpy(object, "generic")) return std::nullopt;
  const nb::object item = object.attr("item")();
  return is_numpy(item, "generic") ? std::nullopt : number_in(item);
}

std::optional<ScalarType> dtype_in(nb::handle object) {
  if (const auto found = position_of(object, types.dtypes)) return kDtypes[*found].dtype;
  const auto is = [&](PyTypeObject& type) {
    return object.ptr() == reinterpret_cast<PyObject*>(&type);
  };
  if (is(PyBool_Type)) return kBool;
  if (is(PyLong_Type)) return kInt64;
  if (is(PyFloat_Type)) return kFloat64;
  return is(PyComplex_Type) ? std::optional(kComplexDouble) : std::nullopt;
}

std::optional<MemoryFormat> format_in(nb::handle object) {
  const auto found = position_of(object, types.formats);
  return found ? std::optional(static_cast<MemoryFormat>(*found)) : std::nullopt;
}

LayoutKind layout_in(nb::handle object) {
  for (const LayoutKind kind : {kStrided, kSparse, kSparseCsr, kSparseCsc}) {
    if (object.is(helper(layout_name(kind)))) return kind;
  }
  throw TypeError(fmt::format("{} is not a layout", nb::inst_name(object).c_str()));
}

std::optional<Device> device_in(nb::handle object) {
  if (PyLong_CheckExact(object.ptr()))
    return Device("cuda:" + nb::cast<std::string>(nb::str(object)));
  if (!nb::isinstance<nb::str>(object) && !nb::isinstance(object, types.device))
    return std::nullopt;
  return Device(nb::cast<std::string>(nb::str(object)));
}

std::vector<Tensor> to_tensors(nb::handle object) {
  if (object.is_none()) return {};
  if (const Tensor* only = tensor_in(object)) return {*only};
  std::vector<Tensor> tensors;
  for (const nb::handle item : object) {
    const Tensor* tensor = tensor_in(item);
    WEFT_CHECK_AS(TypeError, tensor != nullptr || item.is_none(), "item {} is {}, not a tensor",
                  tensors.size(), nb::inst_name(item).c_str());
    tensors.push_back(tensor != nullptr ? *tensor : Tensor());
  }
  return tensors;
}

nb::object to_python(const std::vector<Tensor>& tensors) { return tuple_of<Tensor>(tensors); }

nb::object to_python(const std::tuple<Tensor, Tensor>& values_and_indices) {
  const auto& [values, indices] = values_and_indices;
  return types.ranked(to_python(values), to_python(indices));
}

nb::object to_python(const Scalar& number) {
  if (number.isBoolean()) return nb::bool_(number.toBool());
  if (number.isComplex())
    return owned(
        PyComplex_FromDoubles(number.toComplexDouble().real(), number.toComplexDouble().imag()));
  if (number.isUnsigned()) return owned(PyLong_FromUnsignedLongLong(number.to<uint64_t>()));
  return owned(number.isFloatingPoint() ? PyFloat_FromDouble(number.toDouble())
                                        : PyLong_FromLongLong(number.toLong()));
}

nb::object to_python(IntArrayRef numbers) { return tuple_of(numbers); }
nb::object to_python(ScalarType dtype) {
  return nb::borrow(types.dtypes[&dtype_def(dtype) - kDtypes.data()]);
}
nb::object to_python(Device device) { return types.device(device.str()); }
nb::object to_python(const std::string& text) { return nb::cast(text); }
nb::object named_tuple(const char* name, const char* fields, const std::vector<Tensor>& tensors) {
  return helper("result_class")(name, fields)(*to_python(tensors));
}
nb::object make_size(IntArrayRef sizes) { return types.size(tuple_of(sizes)); }

void raise_in_python() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const FileError& error) {
    raise_in_python(error);
  } catch (const LinAlgError& error) {
    raise_in_python(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

}  // namespace weft::python
