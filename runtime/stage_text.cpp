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

// With no GPU to ask, PTX is for an H100.
constexpr int kUsualArchitecture = 90;

std::string each_step(const Program& program, std::string_view comment,
                      const std::function<std::string(const Step&)>& text_of) {
  std::string text;
  for (size_t k = 0; k < program.steps.size(); ++k)
    text += fmt::format("{} step {}\n{}", comment, k, text_of(program.steps[k]));
  return text;
}

std::string code_text(const Program& program, Listing listing) {
  return each_step(program, listing == Listing::kLlvm ? ";" : "#",
                   [&](const Step& step) { return cpu_listing(program, step, listing); });
}

std::string cuda_text(const Program& program, std::optional<int> architecture) {
  return (architecture ? "" : cuda::prelude()) + each_step(program, "//", [&](const Step& step) {
           const std::string source = cuda_listing(program, step);
           return architecture && !std::holds_alternative<MatmulDef>(step.work)
                      ? cuda::compile_source(source, *architecture).ptx
                      : source;
         });
}

}  // namespace

std::string cpu_listing(const Program& program, const Step& step, Listing listing) {
  const char comment = listing == Listing::kLlvm ? ';' : '#';
  if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
    const CpuSchedule schedule = choose_schedule(program, step, host_target());
    return fmt::format("{} {}\n{}", comment, schedule, kernel_listing(*kernel, schedule, listing));
  }
  if (std::holds_alternative<SortDef>(step.work))
    return fmt::format("{} sort, a routine of the runtime\n", comment);
  std::string text;
  for (const MatmulRoutine& routine : routines_for(
           std::get<MatmulDef>(step.work), choose_matmul_tile(program, step, host_target())))
    text += fmt::format("{} {}\n{}", comment, routine, routine_listing(routine, listing));
  return text;
}

std::string cuda_listing(const Program& program, const Step& step) {
  if (const auto* kernel = std::get_if<Kernel>(&step.work))
    return cuda::write_kernel(*kernel, cuda::choose_schedule(step)).text;
  return std::holds_alternative<SortDef>(step.work)
             ? cuda::sort_source(program.buffers[step.pointers[0].buffer].dtype)
             : "// matmul, by cuBLASLt\n";
}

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
