#include "runtime/device/cpu/launch.h"

#include <algorithm>
#include <map>

#include "runtime/device/cpu/chain_call.h"
#include "runtime/device/cpu/partition.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

bool is_small_kernel(const LoadedStep& code) {
  return code.grid != nullptr && !code.step->chain &&
         task_count(static_cast<double>(code.grid->iterations.hint()) * code.grid->cost, 2) == 1;
}

// How many of the first steps are small kernels that can run in any order.
size_t independent_kernels(const ScheduledProgram& program, std::span<const LoadedStep> steps) {
  std::map<int, bool> is_written;  // For each piece of memory that the earlier ones use.
  const auto allocation = [&](const Pointer& pointer) {
    return program.buffers[pointer.buffer].allocation.value_or(pointer.buffer);
  };
  const auto clashes = [&](const Pointer& pointer) {
    const auto used = is_written.find(allocation(pointer));
    return used != is_written.end() && (used->second || pointer.written);
  };
  size_t count = 0;
  for (; count < steps.size() && is_small_kernel(steps[count]); ++count) {
    const std::vector<Pointer>& pointers = steps[count].step->pointers;
    if (std::ranges::any_of(pointers, clashes)) break;
    for (const Pointer& pointer : pointers) is_written[allocation(pointer)] |= pointer.written;
  }
  return count;
}

Launch first_launch(const ScheduledProgram& program, std::span<const LoadedStep> steps) {
  const ScheduledStep& first = *steps[0].step;
  if (first.chain) {
    const auto end = std::ranges::find_if(
        steps, [&](const LoadedStep& code) { return code.step->chain != first.chain; });
    return {program.chains[*first.chain].is_led_by_routine() ? Launch::Kind::kRoutineWithKernels
                                                             : Launch::Kind::kChain,
            {steps.begin(), end}};
  }
  if (steps[0].routine) return {Launch::Kind::kRoutine, steps.first(1)};
  return {Launch::Kind::kKernels,
          steps.first(std::max<size_t>(independent_kernels(program, steps), 1))};
}

void run_kernel(const LoadedStep& code, const Frame& frame) {
  const KernelCall call(code, frame);
  const Addresses addresses = frame.addresses(*code.step);
  const int64_t chunks = call.chunks();
  const int64_t tasks = std::min<int64_t>(task_count(call.work(), frame.threads), chunks);
  parallel_for(static_cast<int>(tasks),
               [&](int task) { call.run(addresses, part_of(chunks, 1, tasks, task)); });
}

// With symbolic sizes, one may turn out large enough for all threads. They then run in turn.
void run_kernels(std::span<const LoadedStep> steps, const Frame& frame) {
  double total = 0;
  double most = 0;
  for (const LoadedStep& code : steps) {
    const double work =
        static_cast<double>(code.grid->iterations.evaluate(frame.symbols)) * code.grid->cost;
    total += work;
    most = std::max(most, work);
  }
  const int64_t tasks =
      task_count(most, frame.threads) > 1
          ? 1
          : std::min<int64_t>(task_count(total, frame.threads), std::ssize(steps));
  parallel_for(static_cast<int>(tasks), [&](int task) {
    const auto [begin, end] = part_of(std::ssize(steps), 1, tasks, task);
    for (int64_t k = begin; k < end; ++k) run_kernel(steps[k], frame);
  });
}

bool has_prologue(std::span<const LoadedStep> steps) { return !steps[0].routine; }

void run_after_prologue(std::span<const LoadedStep> steps, const Epilogue& epilogue,
                        const Frame& frame) {
  const LoadedStep& routine = steps[has_prologue(steps) ? 1 : 0];
  const Addresses addresses = frame.addresses(*routine.step);
  if (!has_prologue(steps)) {
    dynamic_cast<const TiledRoutine&>(*routine.routine).run_with(epilogue, addresses, frame);
    return;
  }
  const KernelCall prologue(steps[0], frame);
  const auto unpack = [&](Interval panels, void* first) {
    Addresses own = frame.addresses(*steps[0].step);
    own.back() = first;
    prologue.run(own, panels);
  };
  dynamic_cast<const UnpackingRoutine&>(*routine.routine)
      .run_unpacking(unpack, epilogue, addresses, frame);
}

void run_with_kernels(std::span<const LoadedStep> steps, const Frame& frame) {
  if (steps.back().routine) {
    run_after_prologue(steps, {[](Interval, Interval) {}}, frame);
    return;
  }
  const KernelCall epilogue(steps.back(), frame);
  const Addresses addresses = frame.addresses(*steps.back().step);
  const auto finish = [&](Interval rows, Interval columns) {
    epilogue.run(addresses, rows, columns);
  };
  run_after_prologue(steps, {finish, steps.back().grid->cost}, frame);
}

}  // namespace

int64_t Launch::scratch_bytes(const Frame& frame) const {
  if (kind == Kind::kChain) return ChainCall(steps, frame).scratch_bytes();
  if (kind == Kind::kKernels) return 0;
  return has_prologue(steps) ? dynamic_cast<const UnpackingRoutine&>(*steps[1].routine)
                                   .scratch_bytes_unpacking(frame)
                             : steps[0].routine->scratch_bytes(frame);
}

void Launch::run(const Frame& frame) const {
  switch (kind) {
    case Kind::kKernels: run_kernels(steps, frame); break;
    case Kind::kRoutine: steps[0].routine->run(frame.addresses(*steps[0].step), frame); break;
    case Kind::kRoutineWithKernels: run_with_kernels(steps, frame); break;
    case Kind::kChain: ChainCall(steps, frame).run(); break;
  }
}

std::vector<Launch> group_launches(const ScheduledProgram& program,
                                   std::span<const LoadedStep> steps) {
  std::vector<Launch> launches;
  for (; !steps.empty(); steps = steps.subspan(launches.back().steps.size())) {
    launches.push_back(first_launch(program, steps));
  }
  return launches;
}

}  // namespace weft::cpu
