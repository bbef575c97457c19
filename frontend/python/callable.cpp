#include "frontend/python/callable.h"

#include <absl/container/inlined_vector.h>
#include <structmember.h>

#include <algorithm>

#include "support/check.h"
#include "weft/spellings.h"

namespace weft::python {
namespace {

struct Callable {
  PyObject base;
  vectorcallfunc vectorcall;
  const Overload* first;
  size_t count;
};

std::span<const Overload> overloads_of(PyObject* self) {
  const auto& callable = *reinterpret_cast<Callable*>(self);
  return {callable.first, callable.count};
}

std::string signatures(std::span<const Overload> overloads, const char* separator) {
  std::string text;
  for (const Overload& overload : overloads)
    text.append(text.empty() ? "" : separator).append(overload.signature);
  return text;
}

[[noreturn]] void refuse(std::span<const Overload> overloads, const Call& call) {
  std::vector<std::string> given;
  for (PyObject* argument : call.positional) given.emplace_back(nb::inst_name(argument).c_str());
  for (size_t k = 0; k < call.keyword_names.size(); ++k) {
    given.push_back(fmt::format("{}={}", nb::str(call.keyword_names[k]).c_str(),
                                nb::inst_name(call.keyword_values[k]).c_str()));
  }
  throw TypeError(fmt::format("{}: got ({}), but takes\n  {}", overloads[0].name,
                              fmt::join(given, ", "), signatures(overloads, "\n  ")));
}

// `out=` takes a result that was computed as usual; fusion makes the copy free.
nb::object deliver(const char* name, nb::object result, nb::handle out) {
  if (out.is_none()) return result;
  const std::vector<Tensor> sources = to_tensors(result);
  const std::vector<Tensor> targets = to_tensors(out);
  WEFT_CHECK_AS(TypeError, sources.size() == targets.size(),
                "{}: out has {} tensors for {} results", name, targets.size(), sources.size());
  for (size_t k = 0; k < sources.size(); ++k) detail::write_out(name, targets[k], sources[k]);
  return nb::borrow(out);
}

nb::object dispatch(std::span<const Overload> overloads, const Call& call) {
  std::optional<size_t> out;
  for (size_t k = 0; k < call.keyword_names.size() && overloads[0].form == Form::kFunction; ++k) {
    if (PyUnicode_CompareWithASCIIString(call.keyword_names[k], "out") == 0) out = k;
  }
  Arguments arguments;
  for (const Overload& overload : overloads) {
    if (!arguments.match(overload.parameters, call, out)) continue;
    return out ? deliver(overload.name, overload.call(arguments), call.keyword_values[*out])
               : overload.call(arguments);
  }
  if (overloads[0].form == Form::kOperator) return nb::not_implemented();
  refuse(overloads, call);
}

PyObject* vectorcall(PyObject* self, PyObject* const* values, size_t flagged_count,
                     PyObject* keywords) noexcept {
  const auto count = static_cast<size_t>(PyVectorcall_NARGS(flagged_count));
  Call call{{values, count}, {}, values + count};
  try {
    absl::InlinedVector<PyObject*, 4> names;
    for (Py_ssize_t k = 0; keywords != nullptr && k < PyTuple_Size(keywords); ++k)
      names.push_back(PyTuple_GetItem(keywords, k));
    call.keyword_names = names;
    return dispatch(overloads_of(self), call).release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

// Python makes both methods out of the slot.
struct Arithmetic {
  std::string_view name, reflected_name;
  const Overload* forward = nullptr;
  const Overload* reflected = nullptr;
};
std::array arithmetic{Arithmetic{"__add__", "__radd__"}, Arithmetic{"__sub__", "__rsub__"},
                      Arithmetic{"__mul__", "__rmul__"}, Arithmetic{"__truediv__", "__rtruediv__"}};

template <size_t kNumber>
PyObject* apply_arithmetic(PyObject* left, PyObject* right) noexcept {
  try {
    const bool is_reflected = tensor_in(left) == nullptr;
    if (is_reflected) std::swap(left, right);
    if ((is_reflected && tensor_in(left) == nullptr) || !is_operand(right))
      Py_RETURN_NOTIMPLEMENTED;
    const Arithmetic& rows = arithmetic[kNumber];
    return (is_reflected ? rows.reflected : rows.forward)->call({left, right}).release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

bool goes_to_slot(const Overload& overload) {
  for (Arithmetic& rows : arithmetic) {
    if (overload.name != rows.name && overload.name != rows.reflected_name) continue;
    (overload.name == rows.name ? rows.forward : rows.reflected) = &overload;
    return true;
  }
  return false;
}

PyObject* bound_method_class = nullptr;

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr
             ? Py_NewRef(self)
             : PyObject_CallFunctionObjArgs(bound_method_class, self, instance, nullptr);
}

PyObject* name_of(PyObject* self, void* /*closure*/) {
  return PyUnicode_FromString(overloads_of(self)[0].name);
}
PyObject* doc_of(PyObject* self, void* /*closure*/) {
  return PyUnicode_FromString(signatures(overloads_of(self), "\n").c_str());
}
PyObject* text_of(PyObject* self) {
  return PyUnicode_FromFormat("<weft op %s>", overloads_of(self)[0].name);
}

// As Python's own functions are, one is copied as itself and pickled by its name.
PyObject* reduce(PyObject* self, PyObject* /*arguments*/) { return name_of(self, nullptr); }

// A function must not bind when a user's class has it as an attribute.
nb::handle make_class(bool binds) {
  static std::array members{
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, vectorcall), READONLY},
      PyMemberDef{}};
  static std::array attributes{PyGetSetDef{"__name__", name_of}, PyGetSetDef{"__doc__", doc_of},
                               PyGetSetDef{}};
  static std::array methods{PyMethodDef{"__reduce__", reduce, METH_NOARGS, nullptr}, PyMethodDef{}};
  std::array slots{
      PyType_Slot{Py_tp_methods, methods.data()},
      PyType_Slot{Py_tp_members, members.data()},
      PyType_Slot{Py_tp_getset, attributes.data()},
      PyType_Slot{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      PyType_Slot{Py_tp_repr, reinterpret_cast<void*>(text_of)},
      binds ? PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(bind)} : PyType_Slot{},
      PyType_Slot{}};
  const auto flags = Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION |
                     Py_TPFLAGS_IMMUTABLETYPE | (binds ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{binds ? "weft.method" : "weft._core.function", sizeof(Callable), 0,
                   static_cast<unsigned>(flags), slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return type;
}

nb::object make_callable(nb::handle type, std::span<const Overload> overloads) {
  Callable* callable = PyObject_New(Callable, reinterpret_cast<PyTypeObject*>(type.ptr()));
  if (callable == nullptr) throw nb::python_error();
  *callable = {callable->base, vectorcall, overloads.data(), overloads.size()};
  return nb::steal(&callable->base);
}

}  // namespace

std::span<const PyType_Slot> arithmetic_slots() {
  static const std::array slots{
      PyType_Slot{Py_nb_add, reinterpret_cast<void*>(apply_arithmetic<0>)},
      PyType_Slot{Py_nb_subtract, reinterpret_cast<void*>(apply_arithmetic<1>)},
      PyType_Slot{Py_nb_multiply, reinterpret_cast<void*>(apply_arithmetic<2>)},
      PyType_Slot{Py_nb_true_divide, reinterpret_cast<void*>(apply_arithmetic<3>)}};
  return slots;
}

void add_callables(nb::handle module, nb::handle tensor_class) {
  bound_method_class = nb::object(nb::module_::import_("types").attr("MethodType")).release().ptr();
  const nb::handle function_class = make_class(false);
  const nb::handle method_class = make_class(true);
  for (std::span rest = all_overloads(); !rest.empty();) {
    const char* name = rest[0].name;
    const Form form = rest[0].form;
    const std::span own(rest.begin(), std::ranges::find_if(rest, [&](const Overload& next) {
                          return next.form != form || std::string_view(next.name) != name;
                        }));
    rest = rest.subspan(own.size());
    if (goes_to_slot(own[0])) continue;
    nb::object callable =
        make_callable(form == Form::kFunction ? function_class : method_class, own);
    if (form == Form::kProperty)
      callable = nb::module_::import_("builtins").attr("property")(callable);
    if (form == Form::kSetter) callable = tensor_class.attr(name).attr("setter")(callable);
    nb::setattr(form == Form::kFunction ? module : tensor_class, name, callable);
  }
}

}  // namespace weft::python
