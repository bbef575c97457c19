#include "runtime/plan/plan.h"

#include <map>

#include "passes/pipeline.h"
#include "runtime/device/derived.h"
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

void Plan::prepare_with(std::vector<Derivation> derivations) {
  std::map<std::string, std::shared_ptr<const Plan>> plans;
  for (auto& [input, graph, key] : derivations) {
    std::shared_ptr<const Plan>& plan = plans[key];
    if (!plan)
      plan = std::make_shared<const Plan>(build_program(fuse(std::move(graph)), kCPU), kCPU);
    preparations_.push_back({input, std::move(key), plan});
  }
}

std::vector<BufferRef> Plan::run(Bindings bindings, std::span<const Provenance> provenance) const {
  optimize_hot_kernels();
  std::vector<BufferRef> inputs;
  if (!preparations_.empty()) {
    inputs.assign(bindings.inputs.begin(), bindings.inputs.end());
    for (const auto& [input, key, plan] : preparations_) {
      const std::span source = bindings.inputs.subspan(input, 1);
      BufferRef form = find_derived(*source[0], key);
      if (!form) keep_derived(*source[0], key, form = plan->run({source})[0]);
      inputs.push_back(std::move(form));
    }
    bindings.inputs = inputs;
  }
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
