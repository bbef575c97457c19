#pragma once
#include "codegen/cpu/schedule.h"

namespace llvm {
class Module;
}

namespace weft {

/// Adds a `KernelEntry` to the module, as explicit vector code that needs
/// no optimiser: each instruction is placed in the outermost loop that it varies with.
void emit_kernel(llvm::Module& module, const Kernel& kernel, const CpuSchedule& schedule,
                 const CpuTarget& target);

}  // namespace weft
