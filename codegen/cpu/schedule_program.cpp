#include "codegen/cpu/schedule_program.h"

namespace weft {
namespace {

Grid grid_of(const ScheduledKernel& scheduled) {
  const Kernel& kernel = scheduled.kernel;
  Grid grid{.iterations = kernel.iteration_count(), .cost = kernel.cost()};
  for (const auto& [loop, grain] : scheduled.schedule.cuts)
    grid.axes.push_back({kernel.loops[loop].extent, grain});
  return grid;
}

}  // namespace

std::string to_string(const CpuFunction& function) {
  const auto* scheduled = std::get_if<ScheduledKernel>(&function);
  return scheduled != nullptr ? to_string(scheduled->kernel) + to_string(scheduled->schedule)
                              : to_string(std::get<Microkernel>(function));
}

std::vector<CpuFunction> functions_of(const Program& program, const Step& step,
                                      const CpuTarget& target) {
  std::vector<CpuFunction> functions;
  if (const Kernel* kernel = step.kernel()) {
    functions.emplace_back(ScheduledKernel{*kernel, choose_schedule(program, step, target)});
  } else {
    for (const Microkernel& part :
         microkernels_for(*step.call(), choose_tile(*step.call(), target)))
      functions.emplace_back(part);
  }
  return functions;
}

CpuProgram schedule_program(const Program& program, const CpuTarget& target) {
  CpuProgram result{start_schedule(program, target)};
  for (int k = 0; k < std::ssize(program.steps); ++k) {
    const Step& step = program.steps[k];
    std::vector<CpuFunction> functions = functions_of(program, step, target);
    ScheduledStep& scheduled = result.scheduled.steps.emplace_back(
        step.call() != nullptr
            ? schedule_step(program, k, *step.call())
            : schedule_step(program, k, grid_of(std::get<ScheduledKernel>(functions[0]))));
    if (step.call() != nullptr) scheduled.tile = choose_tile(*step.call(), target);
    scheduled.functions.resize(step.call() != nullptr ? kMicrokernelJobs : 1, kNoFunction);
    for (CpuFunction& function : functions) {
      const auto* part = std::get_if<Microkernel>(&function);
      scheduled.functions[part != nullptr ? static_cast<size_t>(part->job) : 0] =
          static_cast<int>(result.functions.size());
      result.functions.push_back(std::move(function));
    }
  }
  return result;
}

}  // namespace weft
