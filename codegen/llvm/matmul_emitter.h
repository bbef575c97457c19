#pragma once
#include <array>

#include "codegen/cpu_compiler.h"

namespace llvm {
class Module;
}

namespace weft {

/// In the order of `CompiledMatmul`'s members.
inline constexpr std::array kMatmulFunctions{"multiply", "pack_b", "pack_b_transposed", "pack_a"};

/// Adds the functions of `CompiledMatmul` to the module.
void emit_matmul(llvm::Module& module, const MatmulTile& tile);

}  // namespace weft
