#include "ir/program/scheduled_program.h"

namespace weft {

ScheduledProgram start_schedule(const Program& program, Target target) {
  return {.target = std::move(target),
          .buffers = program.buffers,
          .chains = program.chains,
          .outputs = program.outputs,
          .symbols = program.symbols};
}

ScheduledStep schedule_step(const Program& program, int number, std::variant<Grid, Call> work) {
  const Step& step = program.steps[number];
  return {.work = std::move(work),
          .pointers = step.pointers,
          .scalars = step.scalars,
          .chain = step.chain,
          .first_step = number};
}

}  // namespace weft
