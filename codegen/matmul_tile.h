#pragma once
#include <string>

#include "codegen/cpu_target.h"
#include "ir/program.h"

namespace weft {

/// The part of a matmul's result that is held in registers. Its shape changes no result.
struct MatmulTile {
  ScalarType dtype = kFloat32;  ///< Of the operands.
  int lanes = 1;
  int rows = 1;
  int columns = 1;
};

/// The tile that wastes the fewest multiply-adds at the edges of a matmul step's product.
MatmulTile choose_matmul_tile(const Program& program, const Step& step, const CpuTarget& target);

/// One of the inner routines of matmul; see `CompiledMatmul`. Its tile has only what it depends on,
/// so that other matmuls can share the code.
struct MatmulRoutine {
  enum class Job : uint8_t { kMultiply, kPackB, kPackBTransposed, kPackA };
  Job job;
  MatmulTile tile;
};

/// Those that the matmul's strides may call for.
std::vector<MatmulRoutine> routines_for(const MatmulDef& matmul, const MatmulTile& tile);

std::string to_string(const MatmulRoutine& routine);

}  // namespace weft
