#include "frontend/python/tensor_class.h"

#include <structmember.h>

#include <array>
#include <vector>

#include "frontend/python/protocols.h"
#include "frontend/tensor/tensor_impl.h"

namespace weft::python {
namespace {

struct TensorObject {
  PyObject base;
  PyObject* attributes;
  PyObject* weak_references;
  Tensor tensor;  // Undefined until `__init__` has run.
};

PyTypeObject* tensor_class = nullptr;

// Dead objects of the class itself, kept for reuse under Python's lock.
constexpr size_t kMaxSpares = 64;
std::array<PyObject*, kMaxSpares> spares;
size_t spare_count = 0;

TensorObject& fields_of(PyObject* object) { return *reinterpret_cast<TensorObject*>(object); }

void unbind(PyObject* object) {
  const Tensor& tensor = fields_of(object).tensor;
  if (tensor.defined() && any_impl_of(tensor).binding == object)
    any_impl_of(tensor).binding = nullptr;
}

PyObject* create(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  PyObject* object = PyType_GenericAlloc(type, 0);
  if (object != nullptr) new (&fields_of(object).tensor) Tensor;
  return object;
}

int initialise(PyObject* object, PyObject* positional, PyObject* keywords) noexcept {
  try {
    WEFT_CHECK_AS(TypeError, keywords == nullptr || PyDict_Size(keywords) == 0,
                  "Tensor: takes no keywords. Use weft.tensor().");
    WEFT_CHECK_AS(TypeError, tensor_in(object) == nullptr, "Tensor: it is already initialised");
    const auto arguments = nb::borrow<nb::tuple>(positional);
    const Tensor* given = arguments.size() == 1 ? tensor_in(arguments[0]) : nullptr;
    Tensor tensor =
        construct(arguments, given != nullptr ? given->scalar_type() : get_default_dtype());
    any_impl_of(tensor).binding = object;
    fields_of(object).tensor = std::move(tensor);
    return 0;
  } catch (...) {
    raise_in_python();
    return -1;
  }
}

int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(fields_of(object).attributes);
  return 0;
}

int clear(PyObject* object) {
  Py_CLEAR(fields_of(object).attributes);
  return 0;
}

void destroy(PyObject* object) {
  PyObject_GC_UnTrack(object);
  unbind(object);
  TensorObject& fields = fields_of(object);
  if (fields.weak_references != nullptr) PyObject_ClearWeakRefs(object);
  clear(object);
  fields.tensor.~Tensor();
  PyTypeObject* type = Py_TYPE(object);
  if (type == tensor_class && spare_count < kMaxSpares) {
    spares[spare_count++] = object;
  } else {
    PyObject_GC_Del(object);
  }
  Py_DECREF(type);
}

}  // namespace

nb::handle make_tensor_class(std::span<const PyType_Slot> more) {
  static std::array members{
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(TensorObject, attributes), READONLY},
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references),
                  READONLY},
      PyMemberDef{}};
  static std::array attributes{
      PyGetSetDef{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}, PyGetSetDef{}};
  std::vector<PyType_Slot> slots{{Py_tp_members, members.data()},
                                 {Py_tp_getset, attributes.data()},
                                 {Py_tp_new, reinterpret_cast<void*>(create)},
                                 {Py_tp_init, reinterpret_cast<void*>(initialise)},
                                 {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                 {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                 {Py_tp_dealloc, reinterpret_cast<void*>(destroy)}};
  slots.insert(slots.end(), more.begin(), more.end());
  slots.push_back({});
  PyType_Spec spec{"weft.Tensor", sizeof(TensorObject), 0, Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                   slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  tensor_class = reinterpret_cast<PyTypeObject*>(type);
  return type;
}

const Tensor* tensor_in(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_CheckExact(raw) || PyObject_TypeCheck(raw, tensor_class) == 0) return nullptr;
  const Tensor& tensor = fields_of(raw).tensor;
  return tensor.defined() ? &tensor : nullptr;
}

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  // An object that is being destroyed must not be handed out again.
  void*& binding = any_impl_of(tensor).binding;
  auto* object = static_cast<PyObject*>(binding);
  if (object != nullptr && Py_REFCNT(object) > 0) return nb::borrow(object);
  if (spare_count > 0) {
    object = PyObject_Init(spares[--spare_count], tensor_class);
    PyObject_GC_Track(object);
  } else {
    object = PyType_GenericAlloc(tensor_class, 0);
    if (object == nullptr) throw nb::python_error();
  }
  binding = object;
  new (&fields_of(object).tensor) Tensor(std::move(tensor));
  return nb::steal(object);
}

}  // namespace weft::python
