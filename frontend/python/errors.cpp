#include "frontend/python/errors.h"

#include <absl/functional/function_ref.h>

#include "frontend/python/files.h"

namespace weft::python {
namespace {

void raise_made(absl::FunctionRef<nb::object()> make) noexcept {
  try {
    const nb::object exception = make();
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (...) {
    raise_in_python();
  }
}

}  // namespace

void raise_in_python(const FileError& error) noexcept {
  raise_made([&] {
    return nb::module_::import_("weft._file_error")
        .attr("file_error")(text_of(error.what()), error.code().value(), text_of(error.path()));
  });
}

void raise_in_python(const LinAlgError& error) noexcept {
  raise_made([&] { return nb::module_::import_("weft.linalg").attr("LinAlgError")(error.what()); });
}

}  // namespace weft::python
