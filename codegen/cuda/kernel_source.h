#pragma once
#include "codegen/cuda/schedule.h"

namespace weft::cuda {

/// The name of a kernel that is compiled by itself, to be launched.
inline constexpr const char* kKernelName = "weft_kernel";

struct KernelSource {
  /// One `__global__` function, to follow the prelude. It takes the buffers, the scalars, and
  /// then...
  std::string text;
  /// ...the values of these symbols.
  std::vector<int> symbols;
};

KernelSource write_kernel(const Kernel& kernel, const Schedule& schedule,
                          std::string_view name = kKernelName);

}  // namespace weft::cuda
