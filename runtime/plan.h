#pragma once
#include <span>
#include <vector>

#include "ir/program.h"
#include "runtime/buffer.h"
#include "runtime/executor.h"

namespace weft {

/// What one run of a plan is given.
struct Bindings {
  std::span<const BufferRef> inputs;
  std::span<const Literal> scalars;
  std::span<const int64_t> symbols;
  /// Of each recorded node, for a profile; or empty. A plan serves the same ops from any line.
  std::span<const Provenance> provenance;
  /// If given, it is set just before the first step.
  bool* has_started = nullptr;
};

/// A program with its kernels compiled. Any number of threads may run it at once.
class Plan {
 public:
  Plan(Program program, Device device);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Returns the outputs' buffers, some of which may be donated inputs. All compiling and
  /// allocating comes before the first step, so if it throws, no input has changed.
  std::vector<BufferRef> run(const Bindings& bindings) const;

 private:
  Program program_;
  Device device_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace weft
