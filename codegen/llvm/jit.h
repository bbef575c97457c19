// LLVM modules to machine code in this process.
#pragma once
#include <llvm/Config/llvm-config.h>

#include <functional>
#include <string>

#include "codegen/cpu_compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// With AVX-512, LLVM 22.1 gives wrong lanes for a select of a short vector that a shuffle widened.
/// LLVM 19 is right, and those between are not tested.
inline constexpr bool kTrustsAvx512 = LLVM_VERSION_MAJOR < 20;

/// Fills an empty module.
using ModuleWriter = std::function<void(llvm::Module&)>;

ObjectCode compile_module(const ModuleWriter& write, Effort effort);
/// The object has one function.
CompiledRoutine load_module(const ObjectCode& object);

std::string module_listing(const ModuleWriter& write, Listing listing);

/// Lets a test generate code for another processor, whose LLVM target it has initialised. Call it
/// before anything is compiled, together with `pretend_host_is`.
void generate_code_for(const std::string& triple, const std::string& cpu);

}  // namespace weft
