#pragma once
#include <span>
#include <vector>

#include "ir/program.h"
#include "runtime/buffer.h"
#include "runtime/launch.h"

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
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Returns the outputs' buffers, some of which may be donated inputs. All compiling and
  /// allocating comes before the first step, so if it throws, no input has changed.
  std::vector<BufferRef> run(const Bindings& bindings) const;

 private:
  void optimize_hot_kernels() const;

  Program program_;
  std::vector<CompiledStep> steps_;
  std::vector<Launch> launches_;
};

}  // namespace weft
