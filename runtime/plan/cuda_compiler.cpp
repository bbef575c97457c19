#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/schedule_program.h"
#include "runtime/device/cuda/cudnn.h"
#include "runtime/device/cuda/module.h"
#include "runtime/device/thread_pool.h"
#include "runtime/plan/code_cache.h"
#include "runtime/plan/compiler.h"

namespace weft {
namespace {

std::shared_ptr<Function> cached_module(const std::string& source, int architecture, int index) {
  return find_code(fmt::format("{}\n{}", index, source), [&] {
    const std::string cubin = load_or_compile(
        fmt::format("{} sm_{}\n{}", cuda::compiler_identity(), architecture, source),
        [&] { return cuda::compile_source(source, architecture).cubin; });
    return std::make_shared<cuda::Module>(cubin, cuda::kKernelName, index);
  });
}

class CudaCompiler final : public Compiler {
  Platform platform() const override { return {kCUDA, cuda::has_cudnn()}; }

  Target target_of(Device device) const override {
    return CudaTarget{cuda::architecture_of(device.index())};
  }

  CompiledProgram compile(const Program& program, const Target& target,
                          Device device) const override {
    const auto& gpu = std::get<CudaTarget>(target);
    cuda::CudaProgram planned = cuda::schedule_program(program, gpu);
    CompiledProgram compiled{std::move(planned.scheduled), Functions(planned.sources.size())};
    parallel_for(static_cast<int>(planned.sources.size()), [&](int k) {
      compiled.functions[k] = cached_module(planned.sources[k], gpu.architecture, device.index());
    });
    return compiled;
  }
};

}  // namespace

const Compiler& cuda_compiler() {
  static constinit const CudaCompiler only;
  return only;
}

}  // namespace weft
