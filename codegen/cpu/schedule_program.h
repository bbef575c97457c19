#pragma once
#include "codegen/cpu/microkernels.h"
#include "codegen/cpu/schedule.h"
#include "ir/program/scheduled_program.h"

namespace weft {

struct ScheduledKernel {
  Kernel kernel;
  CpuSchedule schedule;
};

/// All that one generated function depends on, besides the instruction set.
using CpuFunction = std::variant<ScheduledKernel, Microkernel>;
/// Equal texts give equal code.
std::string to_string(const CpuFunction& function);

/// The functions that one step calls. A kernel has one; a routine has those that are generated for
/// it.
std::vector<CpuFunction> functions_of(const Program& program, const Step& step,
                                      const CpuTarget& target);

struct CpuProgram {
  ScheduledProgram scheduled;
  std::vector<CpuFunction> functions;
};

/// Decides how each step runs on the target, and lists the code that is then to be compiled.
[[nodiscard]] CpuProgram schedule_program(const Program& program, const CpuTarget& target);

}  // namespace weft
