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

struct KernelParameter {
  std::string type, name;
  bool operator==(const KernelParameter&) const = default;
};

/// The same in pieces. The body expects its block's number in `block`.
struct KernelParts {
  std::vector<KernelParameter> parameters;
  std::string body;
  std::vector<int> symbols;
  bool operator==(const KernelParts&) const = default;
};

KernelParts write_kernel_parts(const Kernel& kernel, const Schedule& schedule);
std::string global_function(std::string_view name, int threads,
                            const std::vector<std::string>& parameters, const std::string& body);

KernelSource write_kernel(const Kernel& kernel, const Schedule& schedule,
                          std::string_view name = kKernelName);

}  // namespace weft::cuda
