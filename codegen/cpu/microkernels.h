// The generated parts of routines; ir/program/cpu_abi.h says what they do.
#pragma once
#include <string>

#include "ir/program/cpu_abi.h"
#include "ir/program/scheduled_program.h"

namespace weft {

/// For a routine's products, the tile that wastes the fewest multiply-adds at their edges.
MatmulTile choose_tile(const Call& call, const CpuTarget& target);

/// Its tile has only what it depends on, so that other calls can share the code. For one of
/// Winograd's transforms, the rows are the responses along a side. For `kDepthwise`, they are the
/// stride and the columns are the taps in a row, or both are 1 for code that takes any.
struct Microkernel {
  MicrokernelJob job;
  MatmulTile tile;
};

/// Those that the call's sizes and strides may call for.
std::vector<Microkernel> microkernels_for(const Call& call, const MatmulTile& tile);

/// Also its symbol, such as `weft_matmul_multiply_f32_6x16`.
std::string to_string(const Microkernel& microkernel);

}  // namespace weft
