#include "frontend/python/members.h"

#include <array>

namespace weft::python {
namespace {

std::array<PyObject*, 3> registry_names;

// A new reference. Null, with or without an error, if there is no such item.
PyObject* item_of(PyObject* mapping, PyObject* key) {
  if (PyDict_CheckExact(mapping)) return Py_XNewRef(PyDict_GetItemWithError(mapping, key));
  return PySequence_Contains(mapping, key) > 0 ? PyObject_GetItem(mapping, key) : nullptr;
}

// The registries are missing until `Module.__init__` has run, and while a copy is being made.
PyObject* find_member(PyObject* module, PyObject* name) {
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(module, nullptr));
  if (!attributes.is_valid()) return nullptr;
  for (PyObject* registry_name : registry_names) {
    const nb::object registry = nb::steal(item_of(attributes.ptr(), registry_name));
    PyObject* member = registry.is_valid() ? item_of(registry.ptr(), name) : nullptr;
    if (member != nullptr || PyErr_Occurred() != nullptr) return member;
  }
  return PyErr_Format(PyExc_AttributeError, "%s has no attribute %R", nb::inst_name(module).c_str(),
                      name);
}

}  // namespace

nb::object make_member_lookup() {
  registry_names = {PyUnicode_InternFromString("_parameters"),
                    PyUnicode_InternFromString("_buffers"), PyUnicode_InternFromString("_modules")};
  static PyMethodDef definition{"__getattr__", find_member, METH_O, nullptr};
  PyObject* method = PyDescr_NewMethod(&PyBaseObject_Type, &definition);
  if (method == nullptr) throw nb::python_error();
  return nb::steal(method);
}

}  // namespace weft::python
