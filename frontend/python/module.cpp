// The module `weft._core`: a few classes, and the rows of the tables. core.pyi.in has their stubs.
#include <nanobind/stl/string.h>

#include <bit>

#include "frontend/ops/arguments.h"
#include "frontend/python/arrays.h"
#include "frontend/python/autograd.h"
#include "frontend/python/callable.h"
#include "frontend/python/cuda.h"
#include "frontend/python/distributed.h"
#include "frontend/python/gil.h"
#include "frontend/python/inspect.h"
#include "frontend/python/programs.h"
#include "frontend/python/protocols.h"
#include "frontend/python/transforms.h"
#include "runtime/settings.h"
#include "runtime/trace/evaluate.h"

namespace weft::python {
namespace {

using namespace nb::literals;

nb::handle add_tensor_class(nb::module_& module) {
  const nb::handle tensor_class = make_tensor_class(arithmetic_slots());
  module.attr("Tensor") = tensor_class;
  // NumPy's operators then leave `array + tensor` to the tensor.
  tensor_class.attr("__array_priority__") = 1000;
  return tensor_class;
}

// A state is the seed and the offset, as 16 little-endian bytes.
using GeneratorState = std::array<uint64_t, 2>;
using StateBytes = std::array<uint8_t, sizeof(GeneratorState)>;

void set_state(const Generator& generator, nb::handle state) {
  const Tensor* bytes = tensor_in(state);
  WEFT_CHECK(
      bytes != nullptr && bytes->scalar_type() == kUInt8 && bytes->numel() == sizeof(StateBytes),
      "set_state: takes a tensor that get_state() gave");
  StateBytes raw{};
  std::ranges::copy(bytes->to_vector<uint8_t>(), raw.begin());
  const auto [seed, offset] = std::bit_cast<GeneratorState>(raw);
  generator.set_current_seed(seed);
  generator.set_offset(offset);
}

void add_generator_class(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(
          "__init__",
          [](Generator* self, nb::handle name) {
            const std::optional<Device> device = device_in(name);
            WEFT_CHECK_AS(TypeError, device, "Generator: {} is not a device",
                          nb::inst_name(name).c_str());
            usable_device(*device);
            new (self) Generator;
          },
          "device"_a = "cpu")
      .def(
          "manual_seed",
          [](nb::handle self, nb::handle seed) {
            nb::cast<Generator>(self).set_current_seed(
                PyLong_AsUnsignedLongLongMask(nb::int_(seed).ptr()));
            return nb::borrow(self);
          },
          "seed"_a)
      .def("initial_seed", &Generator::current_seed)
      .def("seed", &Generator::seed)
      .def("get_state",
           [](const Generator& self) {
             const auto bytes =
                 std::bit_cast<StateBytes>(GeneratorState{self.current_seed(), self.get_offset()});
             return to_python(tensor(ArrayRef<uint8_t>(bytes), kUInt8));
           })
      .def("set_state", [](nb::handle self, nb::handle state) {
        set_state(nb::cast<Generator>(self), state);
        return nb::borrow(self);
      });
  module.attr("default_generator") = nb::cast(default_generator(), nb::rv_policy::copy);
}

// Entered any number of times, also within itself.
struct ModeScope {
  explicit ModeScope(const std::string& name) : mode(parse_mode("ModeGuard", name)) {}
  ModeScope(const ModeScope&) = delete;
  Mode mode;
  std::vector<std::unique_ptr<ModeGuard>> guards;
};

void add_runtime_classes(nb::module_& module) {
  nb::class_<ModeScope>(module, "ModeGuard")
      .def(nb::init<const std::string&>(), "mode"_a)
      .def("__enter__",
           [](ModeScope& self) { self.guards.push_back(std::make_unique<ModeGuard>(self.mode)); })
      .def("__exit__", [](ModeScope& self, const nb::args&) {
        if (!self.guards.empty()) self.guards.pop_back();
      });
  static constexpr auto kCounters = std::to_array<std::pair<const char*, int64_t Stats::*>>({
      {"kernels_launched", &Stats::kernels_launched},
      {"kernels_compiled", &Stats::kernels_compiled},
      {"kernels_optimized", &Stats::kernels_optimized},
      {"plans_built", &Stats::plans_built},
      {"disk_cache_hits", &Stats::disk_cache_hits},
      {"bytes_in_use", &Stats::bytes_in_use},
      {"peak_bytes", &Stats::peak_bytes},
      {"kept_bytes", &Stats::kept_bytes},
  });
  nb::class_<Stats> stats_class(module, "Stats");
  for (const auto& [name, counter] : kCounters) stats_class.def_ro(name, counter);
  stats_class.def("__repr__", [](const Stats& self) {
    const auto text = [&](const auto& entry) {
      return fmt::format("{}={}", entry.first, self.*entry.second);
    };
    return "Stats(" + comma_separated(kCounters, text) + ")";
  });
}

void define(nb::module_& module) {
  // A hook that refers to its own tensor is a cycle through C++, which Python cannot collect.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raise_in_python();
    }
  });
  set_evaluation_wrapper(without_gil);
  const nb::handle tensor_class = add_tensor_class(module);
  load_types();
  add_callables(module, tensor_class);
  add_generator_class(module);
  add_runtime_classes(module);
  add_context_class(module);
  add_unchanged_guard(module);
  add_inspection(module);
  add_programs(module);
  add_transforms(module);
  add_distributed(module);
  add_cuda(module);
  module.def("_parse_device", [](const std::string& name) {
    const Device device(name);
    return nb::make_tuple(Device(device.type()).str(), device.index());
  });
  module.attr("__version__") = WEFT_VERSION;
}

}  // namespace
}  // namespace weft::python

// NOLINTNEXTLINE: the macro is nanobind's
NB_MODULE(_core, module) { weft::python::define(module); }
