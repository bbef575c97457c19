#include "tests/fuzz/kernels/targets.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/schedule_program.h"
#include "passes/pipeline.h"
#include "runtime/plan/code_cache.h"
#include "runtime/plan/plan.h"
#include "tests/fuzz/kernels/compare.h"
#include "tests/support/guard_pages.h"
#include "tools/all_targets.h"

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
const std::array kProcessors{
    Processor{"sse4", kX86, "nehalem", "sse4.2", {16, 16}},
    Processor{"avx", kX86, "sandybridge", "avx", {32, 16}},
    Processor{"avx2", kX86, "haswell", "avx2", {32, 16}},
    Processor{"avx512", kX86, "icelake-server", "avx512vbmi2", {64, 32}},
    Processor{"neon", "aarch64-unknown-linux-gnu", "cortex-a72", "neon", {16, 32}}};

enum class Check : uint8_t { kRun, kCompile, kCompileForCuda };
Check chosen_check = Check::kRun;
const Processor* chosen_processor = nullptr;

uint64_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

std::vector<uint64_t> compile_for_cuda(const Graph& graph, int architecture) {
  const Program program = build_program(graph, kCUDA);
  std::vector<uint64_t> hashes;
  for (const std::string& source : cuda::schedule_program(program, {architecture}).sources) {
    cuda::compile_source(source, architecture);
    hashes.push_back(hash_of(source));
  }
  return hashes;
}

void run_both_tiers(const Case& example, const Program& program, const CpuTarget& target) {
  std::vector<Literal> scalars;
  for (const Node& node : example.graph.nodes) {
    if (node.op == Op::kScalar) scalars.push_back(node.literal);
  }
  // A kernel of an earlier case would start out optimised.
  forget_code();
  const Plan plan(program, kCPU, target);
  const auto run = [&] {
    return plan.run({input_buffers(example), scalars, example.graph.symbols->hints});
  };
  const std::vector<BufferRef> quick = run();
  compare_with_reference(example, quick);
  for (TieredKernel* kernel : plan.tiered_kernels()) {
    kernel->optimize();
    WEFT_ASSERT(!kernel->is_provisional(), "there is no room to optimise a kernel");
  }
  compare_tiers(example.graph, quick, run());
}

// With tiny caches, small kernels prefetch and stream. A streamed buffer must be
// aligned, so it cannot end at its guard page.
CpuTarget choose_memory(uint64_t seed) {
  const bool is_tiny = seed % 3 == 0;
  CpuTarget target = host_target();
  if (chosen_processor != nullptr) {
    target = chosen_processor->target;
    target.triple = chosen_processor->triple;
    target.processor = chosen_processor->cpu;
  }
  target.l2_bytes = is_tiny ? 512 : CpuTarget().l2_bytes;
  target.last_cache_bytes = is_tiny ? 2048 : CpuTarget().last_cache_bytes;
  target.gains_by_streaming = true;
  guard_buffers(is_tiny ? "start" : "end");
  return target;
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
  add_all_targets();
  chosen_processor = processor;
  if (!llvm::sys::getHostCPUFeatures().lookup(processor->feature)) chosen_check = Check::kCompile;
}

bool runs_code() { return chosen_check == Check::kRun; }

std::vector<uint64_t> check_case(const Case& example, uint64_t seed) {
  if (chosen_check == Check::kCompileForCuda)
    return compile_for_cuda(example.graph, seed % 2 == 0 ? 80 : 90);
  const CpuTarget target = choose_memory(seed);
  const Program program = build_program(example.graph);
  std::vector<uint64_t> hashes;
  for (const CpuFunction& function : schedule_program(program, target).functions) {
    const bool is_kernel = std::holds_alternative<ScheduledKernel>(function);
    const uint64_t hash = hash_of(to_string(function));
    if (std::ranges::count(hashes, hash) != 0) continue;
    if (is_kernel) hashes.push_back(hash);
    if (runs_code()) continue;
    if (is_kernel) compile_function(function, target, Effort::kQuick);
    compile_function(function, target, Effort::kFull);
  }
  if (runs_code()) run_both_tiers(example, program, target);
  return hashes;
}

}  // namespace weft::fuzz
