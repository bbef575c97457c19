#include "frontend/python/programs.h"

#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <nlohmann/json.hpp>

#include "frontend/programs/capture/captured.h"
#include "frontend/programs/import/aten_graph.h"
#include "frontend/python/arrays.h"
#include "frontend/python/files.h"
#include "frontend/python/gil.h"
#include "frontend/python/protocols.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/unchanged.h"

namespace weft::python {
namespace {

// A graph that PyTorch calls with DLPack capsules and numbers.
struct ForeignGraph {
  explicit ForeignGraph(const std::string& text) : graph(nlohmann::json::parse(text), unknown) {}

  // A tensor comes as (capsule, storage offset). One goes back as (base, offset, sizes, strides),
  // so that aliases share a storage. Its base counts through the arguments, and then the capsules
  // in `bases`.
  //
  // Nothing is kept from one call to the next, so whatever PyTorch did to its memory is seen.
  nb::list call(const nb::list& arguments, nb::list& bases) const {
    aten::Values inputs;
    std::vector<Tensor> shared;
    std::map<std::pair<const StorageImpl*, ScalarType>, size_t> places;
    const auto key = [](const Tensor& x) {
      return std::pair(impl_of(x).storage.get(), x.scalar_type());
    };
    for (const nb::handle argument : arguments) {
      if (const std::optional<Scalar> number = number_in(argument)) {
        inputs.emplace_back(*number);
        continue;
      }
      shared.push_back(borrow_array(argument[0], nb::cast<int64_t>(argument[1])));
      places[key(shared.back())] = inputs.size();
      inputs.emplace_back(shared.back());
    }
    const UnchangedGuard promise(shared);
    const NoGradGuard no_grad;
    const aten::Values outputs = graph.run(std::move(inputs));
    std::vector<Tensor> tensors;
    for (const OpValue& output : outputs) {
      if (const auto* tensor = std::get_if<Tensor>(&output); tensor != nullptr && tensor->defined())
        tensors.push_back(*tensor);
    }
    eval(tensors);
    nb::list results;
    for (const OpValue& output : outputs) {
      const auto* tensor = std::get_if<Tensor>(&output);
      if (tensor == nullptr || !tensor->defined()) {
        const auto* number = std::get_if<Scalar>(&output);
        results.append(number != nullptr ? to_python(*number) : nb::none());
        continue;
      }
      const auto [place, is_new] = places.emplace(key(*tensor), arguments.size() + bases.size());
      if (is_new) bases.append(to_capsule(whole_storage(*tensor), false, false));
      results.append(nb::make_tuple(place->second, tensor->storage_offset(),
                                    to_python(tensor->sizes()), to_python(tensor->strides())));
    }
    return results;
  }

  std::set<std::string> unknown;
  aten::AtenGraph graph;
};

nb::dict to_dict(const TensorMap& tensors) {
  nb::dict named;
  for (const auto& [name, tensor] : tensors) named[text_of(name)] = to_python(tensor);
  return named;
}

TensorMap to_map(const nb::dict& named) {
  TensorMap tensors;
  for (const auto [name, tensor] : named) {
    WEFT_CHECK_AS(TypeError, tensor_in(tensor) != nullptr, "{} is not a tensor", text_in(name));
    tensors.insert(text_in(name), *tensor_in(tensor));
  }
  return tensors;
}

using Dynamic = std::tuple<size_t, int64_t, std::string, int64_t, int64_t>;

// `describe` gives the structure, which is known once the function has run.
TensorProgram capture_callable(nb::handle function, nb::handle examples,
                               const std::vector<std::string>& input_names,
                               const std::vector<Dynamic>& dims, const nb::dict& names,
                               nb::handle describe) {
  CaptureOptions options{.names = to_map(names), .input_names = input_names};
  for (const auto& [input, dim, name, least, most] : dims)
    options.dynamic_dims.push_back({input, dim, name, least, most});
  const auto call = [&](TensorList inputs) {
    return to_tensors(function(to_python(inputs.vec())));
  };
  const std::shared_ptr<Captured> body = as_captured(capture(call, to_tensors(examples), options));
  body->structure = text_in(describe());
  return TensorProgram(body);
}

}  // namespace

void add_programs(nb::module_& module) {
  nb::class_<ForeignGraph>(module, "_AtenGraph")
      .def(nb::init<const std::string&>())
      .def_ro("unknown", &ForeignGraph::unknown)
      .def("__call__", &ForeignGraph::call);
  module.def("_has_aten_op", [](const std::string& target) { return aten::has_target(target); });

  using Self = const TensorProgram&;
  nb::class_<TensorProgram>(module, "_Program")
      .def("__call__",
           [](Self self, nb::handle inputs) { return to_python(self(to_tensors(inputs))); })
      .def("signature", &TensorProgram::signature)
      .def("structure", [](Self self) { return self.body().structure; })
      .def("input_dtypes",
           [](Self self) {
             nb::list dtypes;
             for (const Interface::Input& input : self.body().interface.inputs)
               dtypes.append(to_python(input.dtype));
             return dtypes;
           })
      .def("named_parameters", [](Self self) { return to_dict(self.named_parameters()); })
      .def("state_dict", [](Self self) { return to_dict(self.state_dict()); })
      .def("load_state_dict",
           [](Self self, const nb::dict& state) { self.load_state_dict(to_map(state)); })
      .def("layer_weights", [](Self self) { return to_python(self.body().layer_weights()); })
      .def("to", [](Self self, const std::string& device) { self.to(Device(device)); })
      .def("export_to",
           [](Self self, nb::handle folder, const std::string& target, const std::string& name) {
             const std::string path = path_in(folder);
             self.export_to(path, {target, name});
           });
  module.def("_load_program", [](nb::handle source) {
    const std::string path = path_in(source);
    std::optional<TensorProgram> program;
    without_gil([&] { program = load_program(path); });
    return program.value();
  });
  module.def("_capture", capture_callable);
  module.def("_benchmark", [](nb::handle function, double seconds) {
    const BenchmarkResult result = benchmark([&] { return to_tensors(function()); }, seconds);
    return std::tuple(result.fused_seconds, result.eager_seconds, result.fused_launches,
                      result.eager_launches);
  });
}

}  // namespace weft::python
