#pragma once
#include "codegen/cpu_compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// Adds the routine's function to the module.
void emit_routine(llvm::Module& module, const MatmulRoutine& routine);

}  // namespace weft
