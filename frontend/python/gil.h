#pragma once
#include <absl/functional/function_ref.h>

namespace weft::python {

/// Runs it without Python's lock, whether or not the thread has that.
void without_gil(absl::FunctionRef<void()> run);

}  // namespace weft::python
