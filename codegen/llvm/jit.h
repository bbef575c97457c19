// LLVM modules to machine code in this process.
#pragma once
#include <functional>
#include <string>

#include "codegen/cpu_compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// Fills an empty module.
using ModuleWriter = std::function<void(llvm::Module&)>;

ObjectCode compile_module(const ModuleWriter& write, Effort effort);
/// The object has one function.
CompiledRoutine load_module(const ObjectCode& object);

std::string module_listing(const ModuleWriter& write, Listing listing);

}  // namespace weft
