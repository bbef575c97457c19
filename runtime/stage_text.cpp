#include "runtime/stage_text.h"

#include "codegen/cpu_compiler.h"
#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/prelude.h"
#include "codegen/cuda/sort_source.h"
#include "ir/check.h"
#include "ir/graph_text.h"
#include "passes/pipeline.h"
#include "runtime/cuda/driver.h"

namespace weft {
namespace {

std::string code_text(const Program& program, Listing listing) {
  const char comment = listing == Listing::kLlvm ? ';' : '#';
  std::string text;
  for (size_t k = 0; k < program.steps.size(); ++k) {
    const Step& step = program.steps[k];
    if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
      const CpuSchedule schedule = choose_schedule(program, step, host_target());
      text += fmt::format("{} step {}: {}\n{}", comment, k, schedule,
                          kernel_listing(*kernel, schedule, listing));
    } else if (std::holds_alternative<SortDef>(step.work)) {
      text += fmt::format("{} step {}: sort, a routine of the runtime\n", comment, k);
    } else {
      const MatmulTile tile = choose_matmul_tile(program, step, host_target());
      for (const MatmulRoutine& routine : routines_for(std::get<MatmulDef>(step.work), tile))
        text += fmt::format("{} step {}: {}\n{}", comment, k, routine,
                            routine_listing(routine, listing));
    }
  }
  return text;
}

// With no GPU to ask, PTX is for an H100.
constexpr int kUsualArchitecture = 90;

std::string cuda_text(const Program& program, std::optional<int> architecture) {
  std::string text = architecture ? "" : cuda::prelude();
  for (size_t k = 0; k < program.steps.size(); ++k) {
    const Step& step = program.steps[k];
    if (std::holds_alternative<MatmulDef>(step.work)) {
      text += fmt::format("// step {}: matmul, by cuBLASLt\n", k);
      continue;
    }
    const auto* kernel = std::get_if<Kernel>(&step.work);
    const std::string source =
        kernel != nullptr ? cuda::write_kernel(*kernel, cuda::choose_schedule(step)).text
                          : cuda::sort_source(program.buffers[step.pointers[0].buffer].dtype);
    text += fmt::format("// step {}\n{}", k,
                        architecture ? cuda::compile_source(source, *architecture).ptx : source);
  }
  return text;
}

}  // namespace

std::string stage_text(Graph graph, Stage stage, Device device) {
  switch (stage) {
    case Stage::kGraph: return to_string(graph);
    case Stage::kOptimized: return to_string(optimize(std::move(graph), device.type()));
    case Stage::kFused: return to_string(fuse(optimize(std::move(graph), device.type())));
    case Stage::kLoops: return to_string(build_program(std::move(graph), device.type()));
    case Stage::kCuda: return cuda_text(build_program(std::move(graph), kCUDA), std::nullopt);
    case Stage::kPtx:
      return cuda_text(
          build_program(std::move(graph), kCUDA),
          device.is_cuda() ? cuda::architecture_of(device.index()) : kUsualArchitecture);
    case Stage::kLlvm: return code_text(build_program(std::move(graph)), Listing::kLlvm);
    case Stage::kAsm: return code_text(build_program(std::move(graph)), Listing::kAssembly);
  }
  WEFT_FAIL("dump: {} is not the number of a stage", static_cast<int>(stage));
}

}  // namespace weft
