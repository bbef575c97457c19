#include "ir/program/scheduled_program.h"
#include "ir/layout.h"

namespace weft {

int64_t Grid::blocks(std::span<const int64_t> values) const {
  int64_t chunks = 1;
  for (const auto& [extent, grain] : axes) chunks *= divide_up(extent.evaluate(values), grain);
  return divide_up(chunks, chunks_per_block);
}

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
