#pragma once
#include "codegen/cpu_schedule.h"

namespace llvm {
class Module;
}

namespace weft {

/// Adds the function behind `CompiledKernel::run` to the module, as explicit vector code that needs
/// no optimiser: each instruction is placed in the outermost loop that it varies with.
void emit_kernel(llvm::Module& module, const Kernel& kernel, const CpuSchedule& schedule);

}  // namespace weft
