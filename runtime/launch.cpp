#include "runtime/launch.h"

#include <algorithm>
#include <map>

#include "runtime/chain_call.h"
#include "runtime/sort.h"
#include "runtime/thread_pool.h"

namespace weft {
namespace {

bool is_small_kernel(const CompiledStep& code) {
  return code.kernel && !code.step->chain &&
         task_count(static_cast<double>(code.iterations.hint()) * code.cost, 2) == 1;
}

// How many of the first steps are small kernels that can run in any order.
size_t independent_kernels(const Program& program, std::span<const CompiledStep> steps) {
  std::map<int, bool> is_written;  // For each piece of memory that the earlier ones use.
  const auto home = [&](const Pointer& pointer) {
    return program.buffers[pointer.buffer].home.value_or(pointer.buffer);
  };
  const auto clashes = [&](const Pointer& pointer) {
    const auto used = is_written.find(home(pointer));
    return used != is_written.end() && (used->second || pointer.written);
  };
  size_t count = 0;
  for (; count < steps.size() && is_small_kernel(steps[count]); ++count) {
    const std::vector<Pointer>& pointers = steps[count].step->pointers;
    if (std::ranges::any_of(pointers, clashes)) break;
    for (const Pointer& pointer : pointers) is_written[home(pointer)] |= pointer.written;
  }
  return count;
}

Launch first_launch(const Program& program, std::span<const CompiledStep> steps) {
  const Step& first = *steps[0].step;
  if (first.chain) {
    const auto end = std::ranges::find_if(
        steps, [&](const CompiledStep& code) { return code.step->chain != first.chain; });
    return {program.chains[*first.chain].is_epilogue ? Launch::Kind::kMatmul : Launch::Kind::kChain,
            {steps.begin(), end}};
  }
  if (std::holds_alternative<SortDef>(first.work)) return {Launch::Kind::kSort, steps.first(1)};
  if (std::holds_alternative<MatmulDef>(first.work)) return {Launch::Kind::kMatmul, steps.first(1)};
  return {Launch::Kind::kKernels,
          steps.first(std::max<size_t>(independent_kernels(program, steps), 1))};
}

void run_kernel(const CompiledStep& code, const Frame& frame) {
  const KernelCall call(code, frame);
  const Addresses addresses = frame.addresses(*code.step);
  const int64_t shares = call.shares();
  const int64_t tasks = std::min<int64_t>(task_count(call.work(), frame.threads), shares);
  parallel_for(static_cast<int>(tasks),
               [&](int task) { call.run(addresses, part_of(shares, 1, tasks, task)); });
}

// With symbolic sizes, one may turn out large enough for all threads. They then run in turn.
void run_kernels(std::span<const CompiledStep> steps, const Frame& frame) {
  double total = 0;
  double most = 0;
  for (const CompiledStep& code : steps) {
    const double work = static_cast<double>(code.iterations.evaluate(frame.symbols)) * code.cost;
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

void run_product(std::span<const CompiledStep> steps, const Frame& frame) {
  MatmulCall call = matmul_call(steps[0], frame.symbols);
  bind_memory(call, frame.addresses(*steps[0].step));
  if (steps.size() == 1) {
    run_matmul(call, {[](Interval, Interval) {}}, frame.scratch, frame.threads);
    return;
  }
  const KernelCall epilogue(steps[1], frame);
  const Addresses addresses = frame.addresses(*steps[1].step);
  const auto finish = [&](Interval rows, Interval columns) {
    epilogue.run(addresses, rows, columns);
  };
  run_matmul(call, {finish, steps[1].cost}, frame.scratch, frame.threads);
}

void run_sorting(const CompiledStep& code, const Frame& frame) {
  const auto& sort = std::get<SortDef>(code.step->work);
  const Addresses addresses = frame.addresses(*code.step);
  run_sort({code.dtype, sort.rows.evaluate(frame.symbols), sort.length.evaluate(frame.symbols),
            sort.count.evaluate(frame.symbols), sort.largest, addresses[0],
            static_cast<int64_t*>(addresses[1])},
           frame.scratch, frame.threads);
}

}  // namespace

int64_t Launch::scratch_bytes(const Frame& frame) const {
  if (kind == Kind::kMatmul) return matmul_scratch_bytes(frame.threads);
  if (kind == Kind::kChain) return ChainCall(steps, frame).scratch_bytes();
  if (kind == Kind::kKernels) return 0;
  const auto& sort = std::get<SortDef>(steps[0].step->work);
  return sort_scratch_bytes(sort.rows.evaluate(frame.symbols), sort.length.evaluate(frame.symbols),
                            frame.threads);
}

void Launch::run(const Frame& frame) const {
  switch (kind) {
    case Kind::kKernels: run_kernels(steps, frame); break;
    case Kind::kMatmul: run_product(steps, frame); break;
    case Kind::kSort: run_sorting(steps[0], frame); break;
    case Kind::kChain: ChainCall(steps, frame).run(); break;
  }
}

std::vector<Launch> group_launches(const Program& program, std::span<const CompiledStep> steps) {
  std::vector<Launch> launches;
  for (; !steps.empty(); steps = steps.subspan(launches.back().steps.size())) {
    launches.push_back(first_launch(program, steps));
  }
  return launches;
}

}  // namespace weft
