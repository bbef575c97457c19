#include "runtime/step_call.h"

#include <algorithm>

namespace weft {
namespace {

// A thread's least share takes a few microseconds, which is what handing it over costs.
constexpr double kMinWorkPerThread = 1 << 17;
// Long kernels are cut finer, so that a core which is held up delays the others less.
constexpr double kWorkPerExtraTask = 1 << 21;
constexpr double kMaxTasksPerThread = 16;

}  // namespace

CompiledStep compile_step(const Program& program, const Step& step) {
  CompiledStep code{.step = &step, .dtype = program.buffers[step.pointers[0].buffer].dtype};
  if (const auto* matmul = std::get_if<MatmulDef>(&step.work))
    code.matmul = cached_matmul(*matmul, choose_matmul_tile(program, step, host_target()));
  if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
    const CpuSchedule schedule = choose_schedule(program, step, host_target());
    code.kernel = cached_kernel(*kernel, schedule);
    code.cuts = schedule.cuts;
    code.iterations = kernel->iteration_count();
    code.cost = kernel->cost();
  }
  return code;
}

KernelCall::KernelCall(const CompiledStep& code, const Frame& frame)
    : code_(code),
      function_(code.kernel->function()),
      symbols_(frame.symbols.data()),
      work_(static_cast<double>(code.iterations.evaluate(frame.symbols)) * code.cost) {
  for (const int number : code.step->scalars) scalars_.push_back(frame.scalars[number]);
  for (const auto& [loop, grain] : code.cuts) {
    extents_.push_back(
        std::get<Kernel>(code.step->work).loops[loop].extent.evaluate(frame.symbols));
    counts_.push_back(divide_up(extents_.back(), grain));
  }
}

void KernelCall::run(const Addresses& addresses, Interval shares) const {
  Ranges ranges(counts_.size());
  run_leading(addresses, shares, ranges.size(), ranges);
}

void KernelCall::run(const Addresses& addresses, Interval rows, Interval columns) const {
  Ranges ranges(counts_.size(), columns);
  run_leading(addresses, rows, ranges.size() - 1, ranges);
}

// Each call covers a run of the last of the loops, and one grain of each other.
void KernelCall::run_leading(const Addresses& addresses, Interval shares, size_t loops,
                             Ranges& ranges) const {
  for (int64_t first = shares.begin; first < shares.end;) {
    const int64_t length =
        loops == 0 ? 1
                   : std::min(shares.end - first, counts_[loops - 1] - first % counts_[loops - 1]);
    int64_t rest = first;
    for (size_t k = loops; k-- > 0; rest /= counts_[k]) {
      const int64_t grain = code_.cuts[k].grain;
      const int64_t begin = rest % counts_[k] * grain;
      ranges[k] = {begin, std::min(extents_[k], begin + (k + 1 == loops ? length : 1) * grain)};
    }
    function_(addresses.data(), scalars_.data(), symbols_, ranges.data());
    first += length;
  }
}

MatmulCall matmul_call(const CompiledStep& code, std::span<const int64_t> symbols) {
  const auto& matmul = std::get<MatmulDef>(code.step->work);
  return {&code.matmul,
          bound(matmul.batch, symbols),
          matmul.m.evaluate(symbols),
          matmul.n.evaluate(symbols),
          matmul.k.evaluate(symbols),
          bound(matmul.a_strides, symbols),
          bound(matmul.b_strides, symbols),
          matmul.patches ? std::optional(Patches(*matmul.patches, symbols)) : std::nullopt};
}

void bind_memory(MatmulCall& call, const Addresses& addresses) {
  call.a = addresses[0];
  call.b = addresses[1];
  call.c = addresses[2];
}

int task_count(double work, int threads) {
  if (work < kMinWorkPerThread * threads)
    return std::max(1, static_cast<int>(work / kMinWorkPerThread));
  return threads *
         static_cast<int>(std::clamp(work / threads / kWorkPerExtraTask, 1.0, kMaxTasksPerThread));
}

}  // namespace weft
