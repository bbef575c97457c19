#include "runtime/plan/plan.h"

#include "runtime/device/thread_pool.h"
#include "runtime/inspect/profile.h"

namespace weft {
namespace {

class LaunchTimer final : public LaunchObserver {
 public:
  explicit LaunchTimer(const ProgramRun& run) : run_(run) {}

  void observe(int first_step, int step_count, absl::FunctionRef<void()> launch) override {
    const Timed timed(run_, std::span(run_.program.steps).subspan(first_step, step_count));
    launch();
  }

 private:
  ProgramRun run_;
};

}  // namespace

Plan::Plan(Program program, Device device, const Target& target)
    : Plan(compiler_for(device).compile(program, target, device), program, device) {}

Plan::Plan(CompiledProgram compiled, Program& program, Device device)
    : program_(std::move(program)),
      tiered_(std::move(compiled.tiered)),
      executable_(std::move(compiled.scheduled), std::move(compiled.functions), device) {}

void Plan::optimize_hot_kernels() const {
  absl::InlinedVector<TieredKernel*, 4> hot;
  for (TieredKernel* kernel : tiered_) {
    if (!kernel->is_hot()) continue;
    if (kernel->is_worth_waiting_for()) {
      hot.push_back(kernel);
    } else {
      kernel->optimize_in_background();
    }
  }
  if (hot.empty()) return;
  const Timed compiling(Phase::kCompiling, "optimising hot kernels");
  parallel_for(static_cast<int>(hot.size()), [&](int k) { hot[k]->optimize(); });
}

std::vector<BufferRef> Plan::run(Bindings bindings, std::span<const Provenance> provenance) const {
  optimize_hot_kernels();
  LaunchTimer timer({program_, bindings.symbols, provenance});
  if (is_profiling()) bindings.observer = &timer;
  return executable_.run(bindings);
}

Frame Plan::bind(const Bindings& bindings, Executable::Allocate allocate,
                 std::vector<BufferRef>& outputs) const {
  optimize_hot_kernels();
  return executable_.bind(bindings, allocate, outputs);
}

void Plan::launch(Frame& frame) const {
  LaunchTimer timer({program_, frame.symbols});
  frame.observer = is_profiling() ? &timer : nullptr;
  executable_.launch(frame);
}

}  // namespace weft
