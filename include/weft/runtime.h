// When and how recorded ops run. These are weft's own additions to libtorch's API.
#pragma once
#include <cstdint>

#pragma GCC visibility push(default)
namespace weft {

enum class Mode : uint8_t {
  kLazy,       ///< Ops are recorded, and fused when a value is needed.
  kEager,      ///< The same code generator, one op at a time.
  kReference,  ///< A plain interpreter, one op at a time, with no passes.
};

/// The calling thread's mode. It starts as `WEFT_MODE` says, or lazy.
Mode current_mode();

/// Sets the calling thread's mode for a scope.
class ModeGuard {
 public:
  explicit ModeGuard(Mode mode);
  ~ModeGuard();
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;

 private:
  Mode previous_;
};

/// The forms that a computation takes on its way to machine code.
enum class Stage : uint8_t { kGraph, kOptimized, kFused, kLoops, kLlvm, kAsm, kCuda, kPtx };

/// Counters for the whole process.
struct Stats {
  int64_t kernels_launched = 0;  ///< Work that is handed to the threads or the GPU at once is one.
  int64_t kernels_compiled = 0;
  int64_t kernels_optimized = 0;  ///< Compiled a second time, in full, for being hot.
  int64_t plans_built = 0;
  int64_t disk_cache_hits = 0;
  int64_t bytes_in_use = 0;  ///< By tensors and running plans on all devices, not by caches.
  int64_t peak_bytes = 0;
  int64_t kept_bytes = 0;  ///< Of the packed forms of weights, which `bytes_in_use` leaves out.
};

Stats stats();
/// Zeroes the counts, and lowers `peak_bytes` to `bytes_in_use`.
void reset_stats();

/// How many threads one kernel may use. It starts as `WEFT_NUM_THREADS` says, or as the number of
/// cores that its affinity and CPU quota allow. It changes no result.
int get_num_threads();
void set_num_threads(int count);

}  // namespace weft
#pragma GCC visibility pop
