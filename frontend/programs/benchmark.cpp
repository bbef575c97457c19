#include <algorithm>
#include <chrono>
#include <ostream>

#include "support/check.h"
#include "weft/eval.h"
#include "weft/program.h"
#include "weft/runtime.h"

namespace weft {
namespace {

// A new graph has its plan by its third run.
constexpr size_t kLeastRuns = 5;

// The median seconds of a call, and its launches.
std::pair<double, int64_t> measure(const std::function<std::vector<Tensor>()>& function,
                                   double seconds) {
  std::vector<double> times;
  int64_t launches = 0;
  for (double total = 0; total < seconds || times.size() < kLeastRuns; total += times.back()) {
    const int64_t before = stats().kernels_launched;
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Tensor> results = function();
    eval(results);
    if (!results.empty() && results[0].is_cuda()) cuda::synchronize(results[0].get_device());
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    launches = stats().kernels_launched - before;
  }
  std::ranges::sort(times);
  return {times[times.size() / 2], launches};
}

}  // namespace

BenchmarkResult benchmark(const std::function<std::vector<Tensor>()>& function, double seconds) {
  const auto in_mode = [&](Mode mode) {
    const ModeGuard guard(mode);
    measure(function, seconds);
    return measure(function, seconds);
  };
  BenchmarkResult result;
  std::tie(result.fused_seconds, result.fused_launches) = in_mode(Mode::kLazy);
  std::tie(result.eager_seconds, result.eager_launches) = in_mode(Mode::kEager);
  return result;
}

std::ostream& operator<<(std::ostream& out, const BenchmarkResult& result) {
  return out << fmt::format(
             "fused {:10.4f} ms, {} launched\neager {:10.4f} ms, {} launched\nfused is {:.2f} "
             "times as fast",
             1e3 * result.fused_seconds, result.fused_launches, 1e3 * result.eager_seconds,
             result.eager_launches, result.speedup());
}

}  // namespace weft
