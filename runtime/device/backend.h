// All that the rest of weft asks of a kind of device, once code has been generated for it. The
// other half of a back end, which generates that code, is a `Compiler` (runtime/plan/compiler.h).
// They are apart so that a program can run where there is no compiler.
#pragma once
#include "runtime/device/executor.h"

namespace weft {

class Backend {
 public:
  /// Memory that is aligned for any vector, or null if there is none even with empty caches.
  virtual void* allocate(Device device, int64_t bytes) const = 0;
  virtual void deallocate(Device device, void* block, int64_t bytes) const noexcept = 0;
  /// Each side is the CPU or a device of this kind. Unless it `waits`, the copy may only be queued.
  virtual void copy(void* target, Device to, const void* source, Device from, int64_t bytes,
                    bool waits) const = 0;
  /// The result refers to the program.
  virtual std::unique_ptr<Executor> make_executor(const ScheduledProgram& program,
                                                  std::vector<LoadedStep> steps,
                                                  Device device) const = 0;

 protected:
  // Each is one static object, which must outlive all others.
  ~Backend() = default;
};

namespace cpu {
const Backend& backend();
}
namespace cuda {
const Backend& backend();
}

inline const Backend& backend_of(Device device) {
  return device.is_cpu() ? cpu::backend() : cuda::backend();
}

/// Between any two devices.
inline void copy_bytes(void* target, Device to, const void* source, Device from, int64_t bytes,
                       bool waits = true) {
  if (bytes > 0) backend_of(to.is_cpu() ? from : to).copy(target, to, source, from, bytes, waits);
}

}  // namespace weft
