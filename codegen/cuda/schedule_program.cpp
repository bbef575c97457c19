#include "codegen/cuda/schedule_program.h"

#include "codegen/cuda/routine_sources.h"
#include "codegen/cuda/shared_launch.h"
#include "codegen/cuda/sort_source.h"
#include "ir/routines/matrix_tasks.h"
#include "passes/program/find_bias.h"

namespace weft::cuda {
namespace {

// cuBLASLt adds the bias as it writes the product, so the two steps become one call.
void take_bias(ScheduledStep& matmul, const Step& step, const BiasStep& places) {
  Call& call = std::get<Call>(matmul.work);
  call.operands.push_back({kFloat32, {call.results[0].shape.back()}, {1}});
  matmul.pointers.back() = step.pointers[places.bias];
  matmul.pointers.push_back(step.pointers[places.result]);
  ++matmul.step_count;
}

}  // namespace

std::string source_of(const Step& step, std::string_view name) {
  if (const Kernel* kernel = step.kernel())
    return write_kernel(*kernel, choose_schedule(step), name).text;
  const Call& call = *step.call();
  if (call.op == Op::kAttention || call.op == Op::kAttentionGradient)
    return attention_source(call, name);
  if (has_matrix_tasks(call.op))
    return matrix_source(call.operands[0].dtype, call.options.has(RoutineOptions::kComplex), name);
  return is_sort(call.op) ? sort_source(call.operands[0].dtype, name) : "";
}

CudaProgram schedule_program(const Program& program, const CudaTarget& target) {
  CudaProgram result{start_schedule(program, target)};
  std::vector<ScheduledStep>& steps = result.scheduled.steps;
  const std::vector<std::optional<BiasStep>> bias_steps = find_bias_steps(program);
  for (int k = 0; k < std::ssize(program.steps); ++k) {
    const Step& step = program.steps[k];
    if (bias_steps[k] && !step.launch &&
        std::get<Call>(steps.back().work).operands[0].dtype == kFloat32) {
      take_bias(steps.back(), step, *bias_steps[k]);
      continue;
    }
    std::string source;
    if (std::optional<SharedLaunch> shared = write_shared_launch(program, k)) {
      k += shared->step.step_count - 1;
      steps.push_back(std::move(shared->step));
      source = std::move(shared->source);
    } else if (const Kernel* kernel = step.kernel()) {
      const Schedule schedule = choose_schedule(step);
      KernelSource written = write_kernel(*kernel, schedule);
      Grid grid = grid_of(*kernel, schedule);
      grid.symbols = std::move(written.symbols);
      steps.push_back(schedule_step(program, k, std::move(grid)));
      source = std::move(written.text);
    } else {
      steps.push_back(schedule_step(program, k, *step.call()));
      source = source_of(step);
    }
    if (source.empty()) continue;
    steps.back().functions = {static_cast<int>(result.sources.size())};
    result.sources.push_back(std::move(source));
  }
  return result;
}

}  // namespace weft::cuda
