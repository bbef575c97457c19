#include <algorithm>

#include "runtime/inspect/profile.h"
#include "runtime/launch.h"
#include "runtime/thread_pool.h"

namespace weft {
namespace {

bool is_quick(const CompiledStep& code) { return code.kernel && !code.kernel->is_optimized(); }

// A launch's time is shared evenly among its steps.
void run_and_time(const Launch& launch, const Frame& frame) {
  const auto start = std::chrono::steady_clock::now();
  launch.run(frame);
  const auto each = (std::chrono::steady_clock::now() - start) / std::ssize(launch.steps);
  for (const CompiledStep& code : launch.steps) {
    if (is_quick(code)) code.kernel->add_run_time(each);
  }
}

std::vector<const Step*> steps_of(const Launch& launch) {
  std::vector<const Step*> steps;
  for (const CompiledStep& code : launch.steps) steps.push_back(code.step);
  return steps;
}

class CpuExecutor final : public Executor {
 public:
  explicit CpuExecutor(const Program& program) : steps_(program.steps.size()) {
    parallel_for(static_cast<int>(steps_.size()),
                 [&](int k) { steps_[k] = compile_step(program, program.steps[k]); });
    launches_ = group_launches(program, steps_);
  }

  void prepare() const override {
    absl::InlinedVector<TieredKernel*, 4> hot;
    for (const CompiledStep& code : steps_) {
      if (code.kernel && code.kernel->is_hot()) hot.push_back(code.kernel.get());
    }
    if (hot.empty()) return;
    const Timed compiling(Phase::kCompiling, "optimising hot kernels");
    parallel_for(static_cast<int>(hot.size()), [&](int k) { hot[k]->optimize(); });
  }

  int64_t scratch_bytes(const Frame& frame) const override {
    int64_t bytes = 0;
    for (const Launch& launch : launches_) bytes = std::max(bytes, launch.scratch_bytes(frame));
    return bytes;
  }

  int64_t run(const Frame& frame) const override {
    for (const Launch& launch : launches_) {
      std::optional<Timed> timed;
      if (is_profiling()) timed.emplace(frame, steps_of(launch));
      if (std::ranges::any_of(launch.steps, is_quick)) {
        run_and_time(launch, frame);
      } else {
        launch.run(frame);
      }
    }
    return std::ssize(launches_);
  }

 private:
  std::vector<CompiledStep> steps_;
  std::vector<Launch> launches_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(const Program& program) {
  return std::make_unique<CpuExecutor>(program);
}

}  // namespace weft
