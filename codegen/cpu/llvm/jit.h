// LLVM modules to machine code. LLVM must have the target: a test that wants another than the
// host's initialises it first.
#pragma once

#include <functional>
#include <string>

#include "codegen/cpu/compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// Fills an empty module.
using ModuleWriter = std::function<void(llvm::Module&)>;

ObjectCode compile_module(const ModuleWriter& write, const CpuTarget& target, Effort effort);
std::string module_listing(const ModuleWriter& write, const CpuTarget& target, Listing listing);

}  // namespace weft
