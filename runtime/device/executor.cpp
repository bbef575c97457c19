#include "runtime/device/executor.h"

namespace weft {

Addresses Frame::addresses(const ScheduledStep& step, const Addresses& memory) const {
  Addresses result;
  for (const Pointer& pointer : step.pointers) {
    const int64_t width = byte_width(program.buffers[pointer.buffer].dtype);
    result.push_back(static_cast<char*>(memory[pointer.buffer]) +
                     pointer.offset.evaluate(symbols) * width);
  }
  return result;
}

std::vector<LoadedStep> load_steps(const ScheduledProgram& program, const Functions& functions,
                                   Device device) {
  std::vector<LoadedStep> steps;
  for (const ScheduledStep& step : program.steps) {
    LoadedStep& loaded = steps.emplace_back(LoadedStep{&step, std::get_if<Grid>(&step.work)});
    if (loaded.grid != nullptr) {
      loaded.function = functions[step.functions[0]].get();
    } else {
      loaded.routine = make_routine({step, functions, program.target, device});
    }
  }
  return steps;
}

}  // namespace weft
