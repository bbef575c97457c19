#pragma once
#include <span>
#include <vector>

#include "ir/program.h"
#include "runtime/buffer.h"
#include "runtime/kernel_cache.h"

namespace weft {

/// What one run of a plan is given.
struct Bindings {
  std::span<const BufferRef> inputs;
  std::span<const Literal> scalars;
  std::span<const int64_t> symbols;
};

/// A program with its kernels compiled. Any number of threads may run it at once.
class Plan {
 public:
  explicit Plan(Program program);

  /// Returns the outputs' buffers, some of which may be donated inputs. All compiling and
  /// allocating comes before the first step, so if it throws, no input has changed.
  std::vector<BufferRef> run(const Bindings& bindings) const;

 private:
  struct KernelLaunch {
    std::shared_ptr<TieredKernel> code;
    Size range = 1;  // Of the thread loop.
    int64_t grain = 1;
    Size iterations;
    int cost = 0;
  };
  using Launch = std::variant<std::monostate, KernelLaunch, CompiledMatmul>;  // A sort has no code.

  Launch prepare(const Step& step) const;
  static void launch(const KernelLaunch& kernel, const Step& step, void* const* pointers,
                     const Bindings& bindings, int threads);
  void optimize_hot_kernels() const;
  int64_t scratch_bytes(std::span<const int64_t> symbols, int threads) const;

  Program program_;
  std::vector<Launch> launches_;
};

}  // namespace weft
