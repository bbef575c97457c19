#include "runtime/device/thread_pool.h"
#include "runtime/plan/code_cache.h"
#include "runtime/plan/compiler.h"

namespace weft {
namespace {

const CpuTarget* chosen_target = nullptr;

// A matmul's parts are few and always hot, so they skip the quick tier.
class OptimizedFunction final : public Function {
 public:
  explicit OptimizedFunction(LoadedCode code) : Function(code.entry), code_(std::move(code)) {}

 private:
  LoadedCode code_;
};

// One copy of the code serves every plan that has an equal function.
std::shared_ptr<Function> cached_function(CpuFunction function, const CpuTarget& target) {
  const std::string key = to_string(function) + "\n" + target.instruction_set();
  return find_code(key, [&]() -> std::shared_ptr<Function> {
    if (std::holds_alternative<ScheduledKernel>(function))
      return std::make_shared<TieredKernel>(std::move(function), target, key);
    return std::make_shared<OptimizedFunction>(load_function(
        load_or_compile(key, [&] { return compile_function(function, target, Effort::kFull); })));
  });
}

class CpuCompiler final : public Compiler {
  Platform platform() const override { return kCPU; }

  Target target_of(Device /*device*/) const override { return cpu_target(); }

  CompiledProgram compile(const Program& program, const Target& target,
                          Device /*device*/) const override {
    const auto& cpu = std::get<CpuTarget>(target);
    CpuProgram planned = schedule_program(program, cpu);
    CompiledProgram compiled{std::move(planned.scheduled), Functions(planned.functions.size())};
    parallel_for(static_cast<int>(planned.functions.size()), [&](int k) {
      compiled.functions[k] = cached_function(std::move(planned.functions[k]), cpu);
    });
    for (const std::shared_ptr<Function>& function : compiled.functions) {
      if (auto* kernel = dynamic_cast<TieredKernel*>(function.get()))
        compiled.tiered.push_back(kernel);
    }
    return compiled;
  }
};

}  // namespace

const Compiler& cpu_compiler() {
  static constinit const CpuCompiler only;
  return only;
}

const CpuTarget& cpu_target() { return chosen_target != nullptr ? *chosen_target : host_target(); }

void set_cpu_target(const CpuTarget& target) { chosen_target = new CpuTarget(target); }

}  // namespace weft
