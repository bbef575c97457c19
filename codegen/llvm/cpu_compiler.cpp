#include "codegen/cpu_compiler.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <fstream>

#include "codegen/llvm/jit.h"
#include "codegen/llvm/kernel_emitter.h"
#include "codegen/llvm/matmul_emitter.h"

namespace weft {
namespace {

CpuTarget detect_host() {
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  CpuTarget target;
  if (features.lookup("avx")) target.vector_bytes = 32;
  const bool uses_avx512 = kTrustsAvx512 && features.lookup("avx512f");
  if (uses_avx512) target.vector_bytes = 64;
  if (uses_avx512 || features.lookup("neon")) target.vector_registers = 32;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
  // sysconf would count the caches of the package's other cores too.
  if (int64_t kilobytes = 0;
      std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kilobytes) {
    target.last_cache_bytes = kilobytes * 1024;
  }
  // These cores keep so few streamed lines in flight that prefetching the target is quicker.
  const llvm::StringRef name = llvm::sys::getHostCPUName();
  target.gains_by_streaming =
      name != "skylake-avx512" && name != "cascadelake" && name != "cooperlake";
  return target;
}

CpuTarget& chosen_target() {
  static CpuTarget target = detect_host();
  return target;
}

// LLVM adds a number to a name that is taken.
std::string newest_definition(const llvm::Module& module) {
  const auto functions = llvm::reverse(module.functions());
  return llvm::find_if_not(functions, std::mem_fn(&llvm::Function::isDeclaration))->getName().str();
}

}  // namespace

const CpuTarget& host_target() { return chosen_target(); }

void pretend_host_is(const CpuTarget& target) { chosen_target() = target; }

ObjectCode compile_kernel(const Kernel& kernel, const CpuSchedule& schedule, Effort effort) {
  return compile_module([&](llvm::Module& module) { emit_kernel(module, kernel, schedule); },
                        effort);
}

CompiledKernel load_kernel(const ObjectCode& object) {
  const CompiledRoutine loaded = load_module(object);
  return {reinterpret_cast<decltype(CompiledKernel::run)>(loaded.function), loaded.code};
}

ObjectCode compile_routine(const MatmulRoutine& routine) {
  return compile_module([&](llvm::Module& module) { emit_routine(module, routine); },
                        Effort::kFull);
}

CompiledRoutine load_routine(const ObjectCode& object) { return load_module(object); }

ListedModule list_functions(std::span<const CpuFunction> functions, Listing listing) {
  ListedModule listed;
  const auto write = [&](llvm::Module& module) {
    for (const CpuFunction& function : functions) {
      if (const auto* scheduled = std::get_if<ScheduledKernel>(&function)) {
        emit_kernel(module, scheduled->kernel, scheduled->schedule);
      } else {
        emit_routine(module, std::get<MatmulRoutine>(function));
      }
      listed.names.push_back(newest_definition(module));
    }
  };
  listed.text = module_listing(write, listing);
  return listed;
}

}  // namespace weft
