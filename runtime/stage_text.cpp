#include "runtime/stage_text.h"

#include "codegen/cpu_compiler.h"
#include "ir/check.h"
#include "ir/graph_text.h"
#include "passes/pipeline.h"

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
      text += fmt::format("{} step {}: {}\n{}", comment, k, tile, matmul_listing(tile, listing));
    }
  }
  return text;
}

}  // namespace

std::string stage_text(Graph graph, Stage stage) {
  switch (stage) {
    case Stage::kGraph: return to_string(graph);
    case Stage::kOptimized: return to_string(optimize(std::move(graph)));
    case Stage::kFused: return to_string(fuse(optimize(std::move(graph))));
    case Stage::kLoops: return to_string(build_program(std::move(graph)));
    case Stage::kLlvm: return code_text(build_program(std::move(graph)), Listing::kLlvm);
    case Stage::kAsm: return code_text(build_program(std::move(graph)), Listing::kAssembly);
  }
  WEFT_FAIL("dump: {} is not the number of a stage", static_cast<int>(stage));
}

}  // namespace weft
