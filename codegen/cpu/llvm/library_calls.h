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
/// Replaces some lanes of `estimate` with libm's results, on a branch that should be rarely taken.
Lanes mend_lanes(const Lanes& is_wrong, const Lanes& estimate, Op op, const Lanes& a,
                 const Lanes& b);

}  // namespace weft
