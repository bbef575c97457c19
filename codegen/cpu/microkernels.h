// The generated parts of a matmul; ir/program/cpu_abi.h says what they do.
#pragma once
#include <string>

#include "ir/program/cpu_abi.h"
#include "ir/program/scheduled_program.h"

namespace weft {

/// The tile that wastes the fewest multiply-adds at the edges of the product.
MatmulTile choose_matmul_tile(const MatmulDef& matmul, const CpuTarget& target);

/// Its tile has only what it depends on, so that other matmuls can share the code.
struct Microkernel {
  MicrokernelJob job;
  MatmulTile tile;
};

/// Those that the matmul's strides may call for.
std::vector<Microkernel> microkernels_for(const MatmulDef& matmul, const MatmulTile& tile);

std::string to_string(const Microkernel& microkernel);

}  // namespace weft
