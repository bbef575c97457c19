#include "frontend/python/optimizer.h"

#include <memory>

#include "frontend/python/gil.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"

namespace weft::python {
namespace {

// A journal entry may end without Python's lock, or at a thread's exit, after Python itself.
std::function<void()> callable_anywhere(nb::handle function) {
  const std::shared_ptr<PyObject> held(function.inc_ref().ptr(), [](PyObject* object) {
    if (nb::is_alive()) with_gil([&] { Py_DECREF(object); });
  });
  // The rest must still be undone, so an exception is reported as one from a finaliser is.
  return [held] {
    with_gil([&] {
      if (!nb::steal(PyObject_CallNoArgs(held.get())).is_valid()) PyErr_WriteUnraisable(held.get());
    });
  };
}

}  // namespace

nb::object call_as_one_op(nb::handle calls, nb::handle undo) {
  nb::object result = nb::none();
  run_as_one_op([&] {
    if (!undo.is_none()) add_to_journal({.undo = callable_anywhere(undo)});
    for (const nb::handle call : calls) result = call();
  });
  return result;
}

}  // namespace weft::python
