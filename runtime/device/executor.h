#pragma once
#include <absl/functional/function_ref.h>

#include "runtime/device/routine.h"

namespace weft {

/// Sees each launch of a run, as a profiler must.
class LaunchObserver {
 public:
  virtual ~LaunchObserver() = default;
  /// It must call `launch`, which returns once the device has finished. The steps are counted as in
  /// the `Program` that was scheduled.
  virtual void observe(int first_step, int step_count, absl::FunctionRef<void()> launch) = 0;
};

/// One run of a program.
struct Frame : RunContext {
  const ScheduledProgram& program;
  std::span<const Literal> scalars;
  LaunchObserver* observer = nullptr;
  Addresses buffers;  ///< Null for a private one.

  /// Where the step's pointers lead, if the buffers are at `memory`.
  Addresses addresses(const ScheduledStep& step, const Addresses& memory) const;
  Addresses addresses(const ScheduledStep& step) const { return addresses(step, buffers); }
};

/// A step with its code: a kernel's grid and function, or else a routine.
struct LoadedStep {
  const ScheduledStep* step = nullptr;
  const Grid* grid = nullptr;
  Function* function = nullptr;
  std::unique_ptr<Routine> routine;
};

/// They refer to the program and its functions.
std::vector<LoadedStep> load_steps(const ScheduledProgram& program, const Functions& functions,
                                   Device device);

/// Launches a program's steps on one device. Any number of threads may use it at once.
class Executor {
 public:
  virtual ~Executor() = default;
  /// It needs none of the frame's memory.
  virtual int64_t scratch_bytes(const Frame& frame) const = 0;
  /// Gives the number of launches.
  virtual int64_t run(const Frame& frame) const = 0;
};

}  // namespace weft
