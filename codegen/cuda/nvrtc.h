// CUDA source to machine code, by NVRTC. It needs no GPU. Any thread may call it.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>

#include "support/os/shared_library.h"

namespace weft::cuda {

// clang-format off
#define WEFT_NVRTC_FUNCTIONS(X)                                                               \
  X(version, nvrtcVersion, int, int*, int*)                                                   \
  X(error_text, nvrtcGetErrorString, const char*, int)                                        \
  X(create, nvrtcCreateProgram, int, void**, const char*, const char*, int,                   \
    const char* const*, const char* const*)                                                   \
  X(destroy, nvrtcDestroyProgram, int, void**)                                                \
  X(compile, nvrtcCompileProgram, int, void*, int, const char* const*)                        \
  X(log_size, nvrtcGetProgramLogSize, int, void*, size_t*)                                    \
  X(log, nvrtcGetProgramLog, int, void*, char*)                                               \
  X(ptx_size, nvrtcGetPTXSize, int, void*, size_t*)                                           \
  X(ptx, nvrtcGetPTX, int, void*, char*)                                                      \
  X(cubin_size, nvrtcGetCUBINSize, int, void*, size_t*)                                       \
  X(cubin, nvrtcGetCUBIN, int, void*, char*)
// clang-format on

struct Compiled {
  std::string cubin;
  std::string ptx;
  /// It includes what the assembler says of registers and spills.
  std::string log;
};

/// Compiles the prelude and `source`. An architecture is a compute capability, such as 90 for 9.0.
/// If that fails, the error shows the log and the source.
Compiled compile_source(const std::string& source, int architecture);

/// NVRTC's version.
std::string compiler_identity();

}  // namespace weft::cuda
