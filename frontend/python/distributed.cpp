#include "frontend/python/distributed.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "frontend/distributed/values.h"
#include "support/check.h"

namespace weft::python {
namespace {

using namespace distributed;
using Ints = std::vector<int64_t>;

// What Python passes for a parameter of each type.
template <typename T>
struct Passed {
  static T from(nb::handle object) { return nb::cast<T>(object); }
};
template <>
struct Passed<Tensor> {
  static Tensor from(nb::handle object) {
    WEFT_CHECK_AS(TypeError, object.is_none() || tensor_in(object) != nullptr,
                  "expected a tensor, but got {}", nb::inst_name(object).c_str());
    return object.is_none() ? Tensor() : *tensor_in(object);
  }
};
template <>
struct Passed<TensorList> {
  static std::vector<Tensor> from(nb::handle object) { return to_tensors(object); }
};
template <>
struct Passed<IntArrayRef> {
  static Ints from(nb::handle object) { return object.is_none() ? Ints() : nb::cast<Ints>(object); }
};
template <>
struct Passed<Group> {
  static Group from(nb::handle object) {
    return object.is_none() ? Group() : nb::cast<Group>(object);
  }
};

template <typename Result, typename... Parameters>
void add(nb::module_& module, const char* name, Result (*function)(Parameters...)) {
  module.def(name, [function](const nb::args& given) {
    const auto call = [&]<size_t... k>(std::index_sequence<k...>) {
      return function(Passed<std::decay_t<Parameters>>::from(given[k])...);
    };
    if constexpr (std::is_same_v<Result, Tensor>) {
      return to_python(call(std::index_sequence_for<Parameters...>()));
    } else {
      return call(std::index_sequence_for<Parameters...>());
    }
  });
}

void start(const std::string& backend, std::optional<double> seconds, uintptr_t communicator,
           nb::handle device) {
  InitOptions options{.communicator = std::bit_cast<void*>(communicator),
                      .device = device_in(device)};
  if (seconds) options.timeout = std::chrono::duration<double>(*seconds);
  init_process_group(backend, options);
}

nb::list gather_bytes(const nb::bytes& own, const Group& group) {
  nb::list all;
  for (const std::string& text : gathered_texts(
           "all_gather_object", impl_of("all_gather_object", group), {own.c_str(), own.size()}))
    all.append(nb::bytes(text.data(), text.size()));
  return all;
}

GradientAverager make_averager(TensorList parameters, TensorList buffers, const Group& group,
                               double bucket_cap_mb) {
  return {parameters.vec(), buffers, {group, bucket_cap_mb}};
}

}  // namespace

void add_distributed(nb::module_& core) {
  nb::module_ module = core.def_submodule("_distributed");
  nb::class_<Group>(module, "ProcessGroup")
      .def(nb::init<>())
      .def("rank", [](const Group& self) { return get_rank(self); })
      .def("size", [](const Group& self) { return get_world_size(self); });
  nb::enum_<ReduceOp>(module, "ReduceOp")
      .value("SUM", ReduceOp::SUM)
      .value("AVG", ReduceOp::AVG)
      .value("PRODUCT", ReduceOp::PRODUCT)
      .value("MIN", ReduceOp::MIN)
      .value("MAX", ReduceOp::MAX)
      .value("BAND", ReduceOp::BAND)
      .value("BOR", ReduceOp::BOR)
      .value("BXOR", ReduceOp::BXOR);
  nb::class_<Work>(module, "Work")
      .def("wait",
           [](const Work& self) {
             self.wait();
             return true;
           })
      .def("is_completed", &Work::is_completed)
      .def("source_rank", &Work::source_rank);
  nb::class_<GradientAverager>(module, "GradientAverager")
      .def("note_forward", [](const GradientAverager& self,
                              nb::handle buffers) { self.note_forward(to_tensors(buffers)); })
      .def("set_sync", &GradientAverager::set_sync);
#define WEFT_ADD(name) add(module, #name, &name)
  WEFT_ADD(start);
  WEFT_ADD(gather_bytes);
  WEFT_ADD(make_averager);
#undef WEFT_ADD
#define WEFT_ADD(name) add(module, #name, &distributed::name)
  WEFT_ADD(is_mpi_available);
  WEFT_ADD(is_nccl_available);
  WEFT_ADD(is_initialized);
  WEFT_ADD(destroy_process_group);
  WEFT_ADD(new_group);
  WEFT_ADD(get_backend);
  WEFT_ADD(get_rank);
  WEFT_ADD(get_world_size);
  WEFT_ADD(get_local_rank);
  WEFT_ADD(get_process_group_ranks);
  WEFT_ADD(all_reduce);
  WEFT_ADD(reduce);
  WEFT_ADD(broadcast);
  WEFT_ADD(all_gather);
  WEFT_ADD(all_gather_into_tensor);
  WEFT_ADD(gather);
  WEFT_ADD(scatter);
  WEFT_ADD(reduce_scatter);
  WEFT_ADD(reduce_scatter_tensor);
  WEFT_ADD(all_to_all);
  WEFT_ADD(all_to_all_single);
  WEFT_ADD(barrier);
  WEFT_ADD(send);
  WEFT_ADD(recv);
  WEFT_ADD(isend);
  WEFT_ADD(irecv);
  WEFT_ADD(sync_batch_norm);
  WEFT_ADD(divide_parameters);
  WEFT_ADD(share_parameters);
  WEFT_ADD(run_on_first_rank);
#undef WEFT_ADD
  add(module, "tracked_all_reduce", &functional::all_reduce);
  add(module, "tracked_broadcast", &functional::broadcast);
  add(module, "tracked_all_gather", &functional::all_gather);
  add(module, "tracked_reduce_scatter", &functional::reduce_scatter);
  add(module, "tracked_all_to_all", &functional::all_to_all);
}

}  // namespace weft::python
