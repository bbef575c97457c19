// What weft calls of cuFFT, which is opened at run time. A plan is an `int`.
#pragma once
#include "runtime/device/cuda/driver.h"

namespace weft::cuda {

// clang-format off
#define WEFT_CUFFT_FUNCTIONS(X)                                                                      \
  X(create, cufftCreate, int, int*)                                                                  \
  X(set_allocates, cufftSetAutoAllocation, int, int, int)                                            \
  X(make_plan, cufftMakePlanMany64, int, int, int, int64_t*, int64_t*, int64_t, int64_t, int64_t*,   \
    int64_t, int64_t, int, int64_t, size_t*)                                                         \
  X(set_workspace, cufftSetWorkArea, int, int, void*)                                                \
  X(set_stream, cufftSetStream, int, int, Handle)                                                    \
  X(run_floats, cufftExecC2C, int, int, void*, void*, int)                                           \
  X(run_doubles, cufftExecZ2Z, int, int, void*, void*, int)                                          \
  X(destroy, cufftDestroy, int, int)

#define WEFT_CUFFT_CONSTANTS(X)      \
  X(kFftOfFloats, CUFFT_C2C, 0x29)   \
  X(kFftOfDoubles, CUFFT_Z2Z, 0x69)  \
  X(kFftForward, CUFFT_FORWARD, -1)
// clang-format on
WEFT_CUFFT_CONSTANTS(WEFT_DEFINE_CONSTANT)

}  // namespace weft::cuda
