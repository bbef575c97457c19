#include "runtime/device/cuda/cusolver.h"

#include <array>

#include "support/check.h"
#include "support/os/cuda_libraries.h"

namespace weft::cuda {

void check_solver(int status) {
  WEFT_CHECK(status == 0, "cuSOLVER or cuBLAS failed with the status {}", status);
}

const Cusolver& cusolver(int index, Handle stream) {
  static const SharedLibrary library({"libcusolver.so.12", "libcusolver.so.11"}, kInstallCuda,
                                     cuda_library_folders());
  static auto& all = *new std::array<Cusolver, kMaxDevices>;
  Cusolver& api = all.at(index);
  if (api.handle == nullptr) {
    WEFT_SOLVER_FUNCTIONS(WEFT_BIND_FUNCTION)
    check_solver(api.create_settings(&api.settings));
    check_solver(api.create(&api.handle));
  }
  check_solver(api.set_stream(api.handle, stream));
  return api;
}

const Cublas& cublas(int index, Handle stream) {
  static const SharedLibrary library({"libcublas.so.13", "libcublas.so.12"}, kInstallCuda,
                                     cuda_library_folders());
  static auto& all = *new std::array<Cublas, kMaxDevices>;
  Cublas& api = all.at(index);
  if (api.handle == nullptr) {
    WEFT_CUBLAS_FUNCTIONS(WEFT_BIND_FUNCTION)
    check_solver(api.create(&api.handle));
  }
  check_solver(api.set_stream(api.handle, stream));
  return api;
}

}  // namespace weft::cuda
