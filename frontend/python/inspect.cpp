#include "frontend/python/inspect.h"

#include <nanobind/stl/string.h>

#include "frontend/python/files.h"
#include "runtime/inspect/origins.h"
#include "support/check.h"
#include "weft/inspect.h"

namespace weft::python {
namespace {

using namespace nb::literals;

// The innermost frame outside the package.
SourceLine find_python_caller() {
  const nb::gil_scoped_acquire held;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::object module = frame.attr("f_globals").attr("get")("__name__");
    if (nb::isinstance<nb::str>(module) && text_in(module).starts_with("weft.")) continue;
    const nb::object line = frame.attr("f_lineno");
    return {text_in(frame.attr("f_code").attr("co_filename")),
            line.is_none() ? 0 : nb::cast<int>(line)};
  }
  return {};
}

// Entered any number of times, also within itself.
struct ScopeBlock {
  explicit ScopeBlock(nb::handle name) : name(text_in(name)) {}
  ScopeBlock(const ScopeBlock&) = delete;
  std::string name;
  std::vector<std::unique_ptr<NameScope>> open;
};

}  // namespace

void add_inspection(nb::module_& module) {
  set_caller_finder(find_python_caller);
  nb::class_<ScopeBlock>(module, "NameScope")
      .def(nb::init<nb::handle>(), "name"_a)
      .def("__enter__",
           [](ScopeBlock& self) { self.open.push_back(std::make_unique<NameScope>(self.name)); })
      .def("__exit__", [](ScopeBlock& self, const nb::args&) {
        if (!self.open.empty()) self.open.pop_back();
      });
  nb::class_<Profiler>(module, "Profiler")
      .def(nb::init<>())
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](Profiler& self, const nb::args&) { self.stop(); })
      .def("stop", &Profiler::stop)
      .def("table", &Profiler::table)
      .def(
          "write_trace",
          [](const Profiler& self, nb::handle path) { self.write_trace(path_in(path)); }, "path"_a);
}

}  // namespace weft::python
