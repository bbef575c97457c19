#include "runtime/device/cpu/kernel_call.h"

#include <algorithm>

namespace weft::cpu {
namespace {

// The least work for a thread takes a few microseconds, which is what handing it over costs.
constexpr double kMinWorkPerThread = 1 << 17;
// Long kernels are cut finer, so that a core which is held up delays the others less.
constexpr double kWorkPerExtraTask = 1 << 21;
// The last task to finish then delays the kernel by at most a sixteenth.
constexpr double kMaxTasksPerThread = 16;

}  // namespace

KernelCall::KernelCall(const LoadedStep& code, const Frame& frame)
    : grid_(*code.grid),
      function_(code.function->entry<KernelEntry>()),
      symbols_(frame.symbols.data()),
      work_(static_cast<double>(grid_.iterations.evaluate(frame.symbols)) * grid_.cost) {
  for (const int number : code.step->scalars) scalars_.push_back(frame.scalars[number]);
  for (const auto& [extent, grain] : grid_.axes) {
    extents_.push_back(extent.evaluate(frame.symbols));
    counts_.push_back(divide_up(extents_.back(), grain));
  }
}

void KernelCall::run(const Addresses& addresses, Interval chunks) const {
  Ranges ranges(counts_.size());
  run_leading(addresses, chunks, ranges.size(), ranges);
}

void KernelCall::run(const Addresses& addresses, Interval rows, Interval columns) const {
  Ranges ranges(counts_.size(), columns);
  run_leading(addresses, rows, ranges.size() - 1, ranges);
}

// Each call covers a run of the last of the loops, and one grain of each other.
void KernelCall::run_leading(const Addresses& addresses, Interval chunks, size_t loops,
                             Ranges& ranges) const {
  for (int64_t first = chunks.begin; first < chunks.end;) {
    const int64_t length =
        loops == 0 ? 1
                   : std::min(chunks.end - first, counts_[loops - 1] - first % counts_[loops - 1]);
    int64_t rest = first;
    for (size_t k = loops; k-- > 0; rest /= counts_[k]) {
      const int64_t grain = grid_.axes[k].grain;
      const int64_t begin = rest % counts_[k] * grain;
      ranges[k] = {begin, std::min(extents_[k], begin + (k + 1 == loops ? length : 1) * grain)};
    }
    function_(addresses.data(), scalars_.data(), symbols_, ranges.data());
    first += length;
  }
}

int task_count(double work, int threads) {
  if (work < kMinWorkPerThread * threads)
    return std::max(1, static_cast<int>(work / kMinWorkPerThread));
  return threads *
         static_cast<int>(std::clamp(work / threads / kWorkPerExtraTask, 1.0, kMaxTasksPerThread));
}

}  // namespace weft::cpu
