// LLVM modules to machine code in this process.
#pragma once
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "codegen/cpu_compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// Fills an empty module.
using ModuleWriter = std::function<void(llvm::Module&)>;

struct LoadedModule {
  std::vector<void*> functions;
  CodeOwner code;
};

ObjectCode compile_module(const ModuleWriter& write, Effort effort);
/// Gives the addresses of the named functions.
LoadedModule load_module(const ObjectCode& object, std::span<const char* const> functions);

std::string module_listing(const ModuleWriter& write, Listing listing);

}  // namespace weft
