#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <llvm/ADT/StringMap.h>
#include <fstream>

#include "codegen/cpu/compiler.h"
#include "codegen/cpu/llvm/errors.h"
#include "support/lock.h"

namespace weft {
namespace {

// With AVX-512, LLVM 21 and 22 give wrong lanes for a select of a short vector that a shuffle
// widened. The emitter avoids the one such pattern that is known, but only LLVM 19 has been fuzzed
// there.
constexpr bool kTrustsAvx512 = LLVM_VERSION_MAJOR < 20;

CpuTarget detect_host() {
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  auto host = unwrap(llvm::orc::JITTargetMachineBuilder::detectHost());
  if (!kTrustsAvx512 && host.getTargetTriple().isX86()) host.addFeatures({"-avx512f"});
  CpuTarget target{.triple = host.getTargetTriple().str(),
                   .processor = host.getCPU(),
                   .features = host.getFeatures().getString()};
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

}  // namespace

const CpuTarget& host_target() {
  const DelayFork detecting;
  static const CpuTarget& target = *new CpuTarget(detect_host());
  return target;
}

bool can_compile_for(const CpuTarget& target) {
  const llvm::Triple::ArchType wanted = llvm::Triple(target.triple).getArch();
  const auto is_wanted = [&](const llvm::Target& known) {
    return llvm::Triple::getArchTypeForLLVMName(known.getName()) == wanted;
  };
  return llvm::Triple(host_target().triple).getArch() == wanted ||
         llvm::any_of(llvm::TargetRegistry::targets(), is_wanted);
}

bool can_compile_avx512() { return kTrustsAvx512; }

std::string compiler_identity() { return "LLVM " LLVM_VERSION_STRING; }

}  // namespace weft
