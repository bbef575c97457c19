// How a `dot` is summed. Its terms are taken in short *runs*, each added up by fused multiply-adds
// in one register. A factor that stays the same for a run, such as the scale of a block of
// quantised weights, then multiplies the run's sum and not each term:
//
//     sum(x[k] * (code[k] * scale[k / 32]))  ->  sum(scale[b] * sum(x[32b + j] * code[32b + j]))
#pragma once
#include <algorithm>
#include "codegen/cpu/schedule.h"

namespace weft {

/// So many terms, and then so many runs, are added up with no more care. A matmul's blocks are as
/// deep.
inline constexpr int64_t kMaxPlainTerms = 192;

/// Instructions whose product is a `dot`'s operand. There are one or two `terms`.
struct Factors {
  std::vector<int> terms, scales;
};
Factors factors_of(const Kernel& kernel, const CpuSchedule& schedule, int dot);

/// Sets `run_loops` and `run_length`, for a schedule that has its order and vectors.
void choose_runs(const Kernel& kernel, CpuSchedule& schedule);

/// Sets `unrolled`, for a kernel that unpacks and a schedule that has its cuts.
void choose_unrolled(const Kernel& kernel, CpuSchedule& schedule);

inline bool has_dot(const Kernel& kernel) {
  return std::ranges::count(kernel.body, Op::kDot, &Instruction::op) > 0;
}

}  // namespace weft
