#include "codegen/cpu_compiler.h"

#include <llvm/ADT/StringMap.h>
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

ModuleWriter kernel_writer(const Kernel& kernel, const CpuSchedule& schedule) {
  return [&](llvm::Module& module) { emit_kernel(module, kernel, schedule); };
}

ModuleWriter routine_writer(const MatmulRoutine& routine) {
  return [&](llvm::Module& module) { emit_routine(module, routine); };
}

}  // namespace

const CpuTarget& host_target() { return chosen_target(); }

void pretend_host_is(const CpuTarget& target) { chosen_target() = target; }

ObjectCode compile_kernel(const Kernel& kernel, const CpuSchedule& schedule, Effort effort) {
  return compile_module(kernel_writer(kernel, schedule), effort);
}

CompiledKernel load_kernel(const ObjectCode& object) {
  const CompiledRoutine loaded = load_module(object);
  return {reinterpret_cast<decltype(CompiledKernel::run)>(loaded.function), loaded.code};
}

ObjectCode compile_routine(const MatmulRoutine& routine) {
  return compile_module(routine_writer(routine), Effort::kFull);
}

CompiledRoutine load_routine(const ObjectCode& object) { return load_module(object); }

std::string kernel_listing(const Kernel& kernel, const CpuSchedule& schedule, Listing listing) {
  return module_listing(kernel_writer(kernel, schedule), listing);
}

std::string routine_listing(const MatmulRoutine& routine, Listing listing) {
  return module_listing(routine_writer(routine), listing);
}

}  // namespace weft
