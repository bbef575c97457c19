#include "frontend/python/gil.h"

#include <Python.h>
#include <unistd.h>

#include <exception>

namespace weft::python {
namespace {

void take_lock(absl::FunctionRef<void()> take) {
  try {
    take();
  } catch (...) {
    wait_for_exit();
  }
}

}  // namespace

void wait_for_exit() {
  while (true) pause();
}

void with_gil(absl::FunctionRef<void()> run) {
  PyGILState_STATE before{};
  take_lock([&] { before = PyGILState_Ensure(); });
  run();
  PyGILState_Release(before);
}

// The stable ABI cannot tell whether this thread has the lock, so it makes sure.
void without_gil(absl::FunctionRef<void()> run) {
  PyGILState_STATE before{};
  take_lock([&] { before = PyGILState_Ensure(); });
  PyThreadState* thread = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    run();
  } catch (...) {
    failure = std::current_exception();
  }
  take_lock([&] { PyEval_RestoreThread(thread); });
  PyGILState_Release(before);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft::python
