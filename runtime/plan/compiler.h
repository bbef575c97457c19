// The half of a back end that generates code. runtime/device/backend.h is the half that runs it.
#pragma once
#include "passes/pipeline.h"
#include "runtime/device/function.h"
#include "runtime/plan/tiered_kernel.h"
#include "weft/device.h"

namespace weft {

struct CompiledProgram {
  ScheduledProgram scheduled;
  Functions functions;
  /// Those of the functions that can be compiled again, to run faster.
  std::vector<TieredKernel*> tiered;
};

class Compiler {
 public:
  virtual Platform platform() const = 0;
  virtual Target target_of(Device device) const = 0;
  /// Schedules a program that was built for this kind of device, and takes its code from the caches
  /// or generates it, on all threads.
  virtual CompiledProgram compile(const Program& program, const Target& target,
                                  Device device) const = 0;

 protected:
  ~Compiler() = default;
};

const Compiler& cpu_compiler();
const Compiler& cuda_compiler();
inline const Compiler& compiler_for(Device device) {
  return device.is_cpu() ? cpu_compiler() : cuda_compiler();
}

inline Platform platform_of(DeviceType device) { return compiler_for(device).platform(); }

/// What new plans for the CPU are compiled for: the host, unless a test has set another first.
const CpuTarget& cpu_target();
void set_cpu_target(const CpuTarget& target);

}  // namespace weft
