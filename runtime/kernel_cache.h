#pragma once
#include "codegen/cpu_compiler.h"

namespace weft {

/// Compiles unless an equal kernel with an equal schedule was compiled lately, for any plan.
CompiledKernel cached_kernel(const Kernel& kernel, const CpuSchedule& schedule);
CompiledMatmul cached_matmul(ScalarType dtype);

}  // namespace weft
