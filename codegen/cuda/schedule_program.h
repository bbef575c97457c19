#pragma once
#include "codegen/cuda/kernel_source.h"

namespace weft::cuda {

/// The source of the one `__global__` function that a step calls, to follow the prelude. It is
/// empty for a routine that a library does.
std::string source_of(const Step& step, std::string_view name = kKernelName);

struct CudaProgram {
  ScheduledProgram scheduled;
  /// Each defines a function that is named `kKernelName`.
  std::vector<std::string> sources;
};

/// Decides how each step runs on a GPU, and writes the code that is then to be compiled. It may add
/// guards to the program's symbols.
[[nodiscard]] CudaProgram schedule_program(const Program& program, const CudaTarget& target);

}  // namespace weft::cuda
