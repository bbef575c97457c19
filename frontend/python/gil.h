#pragma once
#include <absl/functional/function_ref.h>

namespace weft::python {

/// Runs it without Python's lock, whether or not the thread has that.
void without_gil(absl::FunctionRef<void()> run);

/// Runs it with that lock, likewise. It must not throw.
void with_gil(absl::FunctionRef<void()> run);

/// Before 3.14, a Python that is exiting may end a daemon thread by unwinding it, which C++ cannot
/// allow. A thread that catches that calls this instead, as later versions do by themselves.
[[noreturn]] void wait_for_exit();

}  // namespace weft::python
