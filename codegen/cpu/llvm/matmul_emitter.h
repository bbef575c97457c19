#pragma once
#include "codegen/cpu/microkernels.h"

namespace llvm {
class Module;
}

namespace weft {

/// Adds the microkernel's function to the module.
void emit_microkernel(llvm::Module& module, const Microkernel& microkernel);

}  // namespace weft
