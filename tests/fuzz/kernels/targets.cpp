#include "tests/fuzz/kernels/targets.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/sort_source.h"
#include "codegen/llvm/jit.h"
#include "passes/pipeline.h"
#include "runtime/code_cache.h"
#include "runtime/kernel_cache.h"
#include "runtime/plan.h"
#include "tests/fuzz/kernels/compare.h"
#include "tests/support/guard_pages.h"

namespace weft::fuzz {
namespace {

struct Processor {
  const char* name;
  const char* triple;
  const char* cpu;
  const char* feature;  // A host that has it can run the code.
  CpuTarget target;
};

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
constexpr std::array kProcessors{
    Processor{"sse4", kX86, "nehalem", "sse4.2", {16, 16}},
    Processor{"avx", kX86, "sandybridge", "avx", {32, 16}},
    Processor{"avx2", kX86, "haswell", "avx2", {32, 16}},
    Processor{"avx512", kX86, "icelake-server", "avx512vbmi2", {64, 32}},
    Processor{"neon", "aarch64-unknown-linux-gnu", "cortex-a72", "neon", {16, 32}}};

enum class Check : uint8_t { kRun, kCompile, kCompileForCuda };
Check chosen_check = Check::kRun;

uint64_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

std::vector<uint64_t> compile_for_cuda(const Graph& graph, int architecture) {
  const Program program = build_program(graph, kCUDA);
  std::vector<uint64_t> hashes;
  for (const Step& step : program.steps) {
    if (std::holds_alternative<MatmulDef>(step.work)) continue;
    const auto* kernel = std::get_if<Kernel>(&step.work);
    const std::string source =
        kernel != nullptr ? cuda::write_kernel(*kernel, cuda::choose_schedule(step)).text
                          : cuda::sort_source(program.buffers[step.pointers[0].buffer].dtype);
    cuda::compile_source(source, architecture);
    hashes.push_back(hash_of(source));
  }
  return hashes;
}

void compile_routines(const Program& program) {
  for (const Step& step : program.steps) {
    const auto* matmul = std::get_if<MatmulDef>(&step.work);
    if (matmul == nullptr) continue;
    for (const MatmulRoutine& routine :
         routines_for(*matmul, choose_matmul_tile(program, step, host_target())))
      compile_routine(routine);
  }
}

void run_both_tiers(const Case& example, const Program& program,
                    const std::vector<ScheduledKernel>& kernels) {
  std::vector<Literal> scalars;
  for (const Node& node : example.graph.nodes) {
    if (node.op == Op::kScalar) scalars.push_back(node.literal);
  }
  // A kernel of an earlier case would start out optimised.
  forget_code();
  const Plan plan(program, kCPU);
  const auto run = [&] {
    return plan.run({input_buffers(example), scalars, example.graph.symbols->hints});
  };
  const std::vector<BufferRef> quick = run();
  compare_with_reference(example, quick);
  for (const auto& [kernel, schedule] : kernels) {
    const std::shared_ptr<TieredKernel> code = cached_kernel(kernel, schedule);
    WEFT_ASSERT(code.use_count() > 2, "the plan does not use this kernel:\n{}", kernel);
    code->optimize();
    WEFT_ASSERT(code->is_optimized(), "there is no room to optimise a kernel");
  }
  compare_tiers(example.graph, quick, run());
}

// With tiny caches, small kernels prefetch and stream. A streamed buffer must be
// aligned, so it cannot end at its guard page.
void choose_memory(uint64_t seed) {
  const bool is_tiny = seed % 3 == 0;
  CpuTarget target = host_target();
  target.l2_bytes = is_tiny ? 512 : CpuTarget().l2_bytes;
  target.last_cache_bytes = is_tiny ? 2048 : CpuTarget().last_cache_bytes;
  target.gains_by_streaming = true;
  pretend_host_is(target);
  guard_buffers(is_tiny ? "start" : "end");
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names{"host", "nvrtc"};
  for (const Processor& processor : kProcessors) names.emplace_back(processor.name);
  return names;
}

void choose_target(const std::string& name) {
  if (name == "nvrtc") chosen_check = Check::kCompileForCuda;
  const auto* processor = std::ranges::find(kProcessors, name, &Processor::name);
  if (processor == kProcessors.end()) return;
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  generate_code_for(processor->triple, processor->cpu);
  pretend_host_is(processor->target);
  if (!llvm::sys::getHostCPUFeatures().lookup(processor->feature)) chosen_check = Check::kCompile;
}

bool runs_code() { return chosen_check == Check::kRun; }

std::vector<uint64_t> check_case(const Case& example, uint64_t seed) {
  if (chosen_check == Check::kCompileForCuda)
    return compile_for_cuda(example.graph, seed % 2 == 0 ? 80 : 90);
  choose_memory(seed);
  const Program program = build_program(example.graph);
  std::vector<ScheduledKernel> kernels;
  std::vector<uint64_t> hashes;
  for (const Step& step : program.steps) {
    const auto* kernel = std::get_if<Kernel>(&step.work);
    if (kernel == nullptr) continue;
    const CpuSchedule schedule = choose_schedule(program, step, host_target());
    const uint64_t hash = hash_of(to_string(*kernel) + to_string(schedule));
    if (std::ranges::count(hashes, hash) != 0) continue;
    kernels.push_back({*kernel, schedule});
    hashes.push_back(hash);
  }
  if (runs_code()) {
    run_both_tiers(example, program, kernels);
    return hashes;
  }
  compile_routines(program);
  for (const auto& [kernel, schedule] : kernels) {
    for (const Effort effort : {Effort::kQuick, Effort::kFull})
      compile_kernel(kernel, schedule, effort);
  }
  return hashes;
}

}  // namespace weft::fuzz
