#include "frontend/python/transforms.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "frontend/autograd/tangents.h"
#include "frontend/func/vmap.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/amp.h"
#include "weft/checkpoint.h"

namespace weft::python {
namespace {

using weft::detail::Derived;
using weft::detail::MappedTensors;
using weft::detail::Results;
using weft::detail::Tensors;
using MaybeInt = std::optional<int64_t>;

constexpr std::array<const char*, 3> kRandomness{"error", "same", "different"};

func::Randomness randomness_named(const std::string& name) {
  const auto* found = std::ranges::find(kRandomness, name);
  WEFT_CHECK(found != kRandomness.end(), "vmap: randomness is '{}', but must be one of {}", name,
             fmt::join(kRandomness, ", "));
  return static_cast<func::Randomness>(found - kRandomness.begin());
}

// From a pair of the tensors and their dims.
MappedTensors mapped_in(nb::handle pair) {
  MappedTensors mapped;
  const auto dims = nb::cast<std::vector<MaybeInt>>(pair[1]);
  for (const Tensor& tensor : to_tensors(pair[0]))
    mapped.push_back({tensor, dims.at(mapped.size())});
  return mapped;
}

weft::detail::DifferentiatedFunction differentiated(nb::handle function) {
  return [function](const Tensors& inputs) {
    const nb::object pair = function(to_python(inputs));
    return Results{to_tensors(pair[0]), to_tensors(pair[1])};
  };
}

nb::tuple as_triple(const Results& results, nb::handle derivatives) {
  return nb::make_tuple(to_python(results.outputs), to_python(results.aux), derivatives);
}
nb::tuple as_triple(const Derived& derived) {
  return as_triple(derived.results, to_python(derived.derivatives));
}

void add_functions(nb::module_& module) {
  module.def(
      "_vmap",
      [](nb::handle function, nb::handle inputs, const std::string& randomness, MaybeInt chunk) {
        return to_python(weft::detail::vmap(
            [&](const Tensors& examples) { return mapped_in(function(to_python(examples))); },
            mapped_in(inputs), randomness_named(randomness), chunk));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_on_whole_batch", [](nb::handle function, nb::handle tensors) {
    const auto call = [&](const MappedTensors& mapped, int64_t count, func::Randomness randomness) {
      Tensors all;
      std::vector<MaybeInt> dims;
      for (const auto& [tensor, dim] : mapped) {
        all.push_back(tensor);
        dims.push_back(dim);
      }
      return mapped_in(
          function(to_python(all), dims, count, kRandomness[static_cast<size_t>(randomness)]));
    };
    const std::optional<Tensors> results = weft::detail::on_whole_batch(call, to_tensors(tensors));
    return results ? to_python(*results) : nb::none();
  });
  module.def("_func_grad", [](nb::handle function, nb::handle inputs) {
    return as_triple(weft::detail::grad(differentiated(function), to_tensors(inputs)));
  });
  module.def("_vjp", [](nb::handle function, nb::handle inputs) {
    const weft::detail::Pulled pulled =
        weft::detail::vjp(differentiated(function), to_tensors(inputs));
    const auto pull_back = [flat = pulled.pull_back](nb::handle cotangents, bool create_graph) {
      return to_python(flat(to_tensors(cotangents), create_graph));
    };
    return as_triple(pulled.results, nb::cpp_function(pull_back));
  });
  module.def("_jvp", [](nb::handle function, nb::handle inputs, nb::handle tangents, bool strict) {
    return as_triple(weft::detail::jvp(differentiated(function), to_tensors(inputs),
                                       to_tensors(tangents), strict));
  });
  module.def(
      "_jacrev",
      [](nb::handle function, nb::handle inputs, MaybeInt chunk) {
        return as_triple(weft::detail::jacrev(differentiated(function), to_tensors(inputs), chunk));
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("_jacfwd", [](nb::handle function, nb::handle inputs, const std::string& randomness) {
    return as_triple(weft::detail::jacfwd(differentiated(function), to_tensors(inputs),
                                          randomness_named(randomness)));
  });
  module.def("_gradcheck", [](nb::handle function, nb::handle inputs, double eps, double atol,
                              double rtol, bool backward, bool forward, bool batched) {
    return autograd::gradcheck_problem(
        [&](const Tensors& given) { return to_tensors(function(to_python(given))); },
        to_tensors(inputs), {eps, atol, rtol, backward, forward, batched});
  });
  module.def("_make_dual", [](nb::handle pair) {
    const Tensors both = to_tensors(pair);
    return to_python(forward_ad::make_dual(both.at(0), both.at(1)));
  });
  module.def("_unpack_dual", [](nb::handle tensor) {
    const auto [primal, tangent] = forward_ad::unpack_dual(to_tensors(tensor).at(0));
    return to_python(Tensors{primal, tangent});
  });
  module.def("_has_tangent", [](nb::handle tensor) {
    return has_tangent(history_of(any_impl_of(to_tensors(tensor).at(0))));
  });
}

// A `with` block that holds a C++ guard. A thread's guards must end in order, which blocks in
// generators need not.
template <typename Guard>
struct Scope {
  std::function<std::unique_ptr<Guard>()> make;
};

template <typename Guard>
thread_local std::vector<std::pair<const void*, std::unique_ptr<Guard>>> open_guards;

template <typename Guard>
nb::class_<Scope<Guard>> add_scope(nb::module_& module, const char* name) {
  return nb::class_<Scope<Guard>>(module, name)
      .def("__enter__",
           [](Scope<Guard>& self) { open_guards<Guard>.emplace_back(&self, self.make()); })
      .def("__exit__", [name](Scope<Guard>& self, const nb::args&) {
        WEFT_CHECK(!open_guards<Guard>.empty() && open_guards<Guard>.back().first == &self,
                   "{}: its blocks must end in order, on the thread that began them", name);
        open_guards<Guard>.pop_back();
      });
}

template <typename Guard, typename... Arguments>
void make_scope(Scope<Guard>* self, Arguments... arguments) {
  new (self) Scope<Guard>{[=] { return std::make_unique<Guard>(arguments...); }};
}

void add_scaler(nb::module_& module) {
  using amp::GradScaler;
  using amp::GradScalerState;
  nb::class_<GradScaler>(module, "_GradScaler")
      .def(nb::init<>())
      .def("scale", [](GradScaler& self,
                       nb::handle loss) { return to_python(self.scale(to_tensors(loss).at(0))); })
      .def("unscale",
           [](GradScaler& self, nb::handle optimizer, nb::handle parameters) {
             self.unscale_(optimizer.ptr(), to_tensors(parameters));
           })
      .def("may_step",
           [](GradScaler& self, nb::handle optimizer, nb::handle parameters) {
             return self.may_step(optimizer.ptr(), to_tensors(parameters));
           })
      .def("update", &GradScaler::update, nb::arg().none())
      .def("state",
           [](GradScaler& self) {
             const auto& [scale, growth, backoff, interval, tracker] = self.state();
             return nb::make_tuple(scale, growth, backoff, interval, tracker);
           })
      .def("set_state", [](GradScaler& self, double scale, double growth, double backoff,
                           int64_t interval, int64_t tracker) {
        self.set_state(GradScalerState{scale, growth, backoff, interval, tracker});
      });
}

}  // namespace

void add_transforms(nb::module_& module) {
  add_functions(module);
  add_scope<forward_ad::DualLevelGuard>(module, "_DualLevel")
      .def("__init__", make_scope<forward_ad::DualLevelGuard>);
  add_scope<CheckpointGuard>(module, "CheckpointGuard")
      .def("__init__", make_scope<CheckpointGuard>);
  add_scope<MemoryBudget>(module, "MemoryBudget")
      .def("__init__", make_scope<MemoryBudget, int64_t>, nb::arg("bytes"));
  add_scaler(module);
}

}  // namespace weft::python
