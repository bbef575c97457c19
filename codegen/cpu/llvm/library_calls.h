// The host functions that kernels call for rare ops and rare arguments: SLEEF's where it has one,
// and otherwise libm's, a lane at a time.
#pragma once
#include <string>
#include <vector>

#include "codegen/cpu/llvm/lanes.h"
#include "ir/op_table.h"

namespace weft {

struct HostSymbol {
  std::string name;
  void* address;
};
/// What the JIT must link kernels against.
std::vector<HostSymbol> host_symbols();

/// Calls the function for `op` on each lane. Operands are float32, float64 or int64.
Lanes call_library(Op op, const std::vector<Lanes>& operands);

}  // namespace weft
