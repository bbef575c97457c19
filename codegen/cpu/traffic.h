#pragma once
#include "codegen/cpu/schedule.h"

namespace weft {

/// Completes a schedule with how the kernel meets the caches: what it prefetches, and which results
/// it streams past them. Neither changes a result.
void plan_traffic(const Program& program, const Step& step, const CpuTarget& target,
                  CpuSchedule& schedule);

}  // namespace weft
