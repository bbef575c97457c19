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
  module.def("set_matmul_precision", &set_float32_matmul_precision);
  module.def("matmul_precision", &get_float32_matmul_precision);
  module.def("add_library_folder", &add_cuda_library_folder);
}

}  // namespace weft::python
