// Running a compiled program. This is all that `weft::runtime` is for, and it needs no compiler.
#pragma once
#include "runtime/device/buffer.h"
#include "runtime/device/executor.h"

namespace weft {

/// What one run is given.
struct Bindings {
  std::span<const BufferRef> inputs;
  std::span<const Literal> scalars;
  std::span<const int64_t> symbols;
  /// If given, it is set just before the first step.
  bool* has_started = nullptr;
  LaunchObserver* observer = nullptr;
  bool allows_tf32 = false;
};

/// A scheduled program with its code, on one device. Any number of threads may run it at once.
class Executable {
 public:
  Executable(ScheduledProgram program, Functions functions, Device device);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// Returns the outputs' buffers, some of which may be donated inputs. All allocating comes before
  /// the first step, so if it throws, no input has changed. The symbols must meet the guards.
  std::vector<BufferRef> run(const Bindings& bindings) const;

  /// The stages of `run`, for a caller that gets several programs ready before it starts any.
  /// `bind` takes the buffers from `allocate`, and adds the outputs' to `outputs`. The caller keeps
  /// them all alive, and gives the frame its scratch memory.
  using Allocate = absl::FunctionRef<BufferRef(int64_t bytes)>;
  Frame bind(const Bindings& bindings, Allocate allocate, std::vector<BufferRef>& outputs) const;
  int64_t scratch_bytes(const Frame& frame) const { return executor_->scratch_bytes(frame); }
  void launch(const Frame& frame) const;

  const ScheduledProgram& program() const { return program_; }
  /// For each buffer, the most that any needs which has its allocation.
  absl::InlinedVector<int64_t, 16> allocation_bytes(std::span<const int64_t> symbols) const;

 private:
  ScheduledProgram program_;
  Functions functions_;
  Device device_;
  std::unique_ptr<Executor> executor_;
};

/// The functions of an object file that was linked into this process, from its table of them, which
/// ends with a null.
Functions linked_functions(void* const* table);

}  // namespace weft
