#include "frontend/python/cuda.h"

#include <nanobind/stl/string.h>

#include <bit>

#include "frontend/tensor/tensor_impl.h"
#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/streams.h"
#include "support/os/cuda_libraries.h"
#include "weft/cuda.h"

namespace weft::python {

void add_cuda(nb::module_& core) {
  using cuda::CUDAEvent;
  using cuda::CUDAStream;
  nb::module_ module = core.def_submodule("_cuda");
  nb::class_<CUDAStream>(module, "Stream")
      .def_prop_ro(
          "handle",
          [](const CUDAStream& self) { return std::bit_cast<uintptr_t>(self.stream().value); })
      .def_prop_ro("index", &CUDAStream::device_index)
      .def("query", &CUDAStream::query)
      .def("synchronize", &CUDAStream::synchronize)
      .def("make_current", &cuda::setCurrentCUDAStream)
      .def("follow_work",
           [](const CUDAStream& self) { cuda::follow_work(self.device_index(), self.stream()); })
      .def("use", [](const CUDAStream& self, nb::handle tensor) {
        to_tensors(nb::make_tuple(tensor))[0].record_stream(self);
      });
  nb::class_<CUDAEvent>(module, "Event")
      .def(nb::new_(
          [](bool is_timed) { return new CUDAEvent(is_timed ? 0 : CUDAEvent::kDisableTiming); }))
      .def("record", &CUDAEvent::record)
      .def("block", &CUDAEvent::block)
      .def("query", &CUDAEvent::query)
      .def("synchronize", &CUDAEvent::synchronize)
      .def("elapsed_time", &CUDAEvent::elapsed_time);
  module.def("current_stream", &cuda::getCurrentCUDAStream);
  module.def("pool_stream", &cuda::getStreamFromPool);
  module.def("external_stream", [](uintptr_t handle, int64_t index) {
    return cuda::getStreamFromExternal(std::bit_cast<void*>(handle), index);
  });
  using cuda::chosen_or_current;
  using cuda::MemoryUse;
  nb::class_<MemoryUse>(module, "MemoryUse")
      .def_ro("allocated", &MemoryUse::allocated)
      .def_ro("peak_allocated", &MemoryUse::peak_allocated)
      .def_ro("reserved", &MemoryUse::reserved)
      .def_ro("peak_reserved", &MemoryUse::peak_reserved);
  module.def("memory_use",
             [](int64_t index) { return cuda::memory_use(chosen_or_current(index)); });
  module.def("reset_peaks", [](int64_t index) { cuda::reset_peaks(chosen_or_current(index)); });
  module.def("free_bytes",
             [](int64_t index) { return cuda::free_bytes(chosen_or_current(index)); });
  module.def("properties", [](int64_t chosen) {
    const int index = chosen_or_current(chosen);
    const int architecture = cuda::architecture_of(index);
    return nb::make_tuple(architecture / 10, architecture % 10, cuda::total_bytes_of(index),
                          cuda::multiprocessors_of(index));
  });
  module.def("start", [] { cuda::check_index(cuda::current_device()); });
  module.def("is_in_use", &cuda::is_in_use);
  module.def("set_matmul_precision", &set_float32_matmul_precision);
  module.def("matmul_precision", &get_float32_matmul_precision);
  module.def("add_library_folder", &add_cuda_library_folder);
}

}  // namespace weft::python
