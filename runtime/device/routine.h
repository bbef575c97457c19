// A routine's implementation on one kind of device. ir/routines/routine_table.h names one for each
// device: `sort` there stands for `cpu::make_sort` or `cuda::make_sort`, which a file in that
// device's routines/ defines.
#pragma once
#include <memory>
#include <span>

#include "ir/layout.h"
#include "ir/program/scheduled_program.h"
#include "runtime/device/function.h"
#include "weft/device.h"

namespace weft {

using Addresses = absl::InlinedVector<void*, 16>;

/// What any step of one run may use.
struct RunContext {
  std::span<const int64_t> symbols;
  int threads = 1;
  void* scratch = nullptr;
  // On a GPU.
  void* stream = nullptr;
  bool allows_tf32 = false;
};

/// One call in a program, prepared once. Any number of threads may run it at once.
class Routine {
 public:
  virtual ~Routine() = default;
  /// It is asked before the program starts, when there is no scratch memory yet. So this is the
  /// place to refuse a size.
  virtual int64_t scratch_bytes(const RunContext& context) const = 0;
  /// `addresses` has the operands' and then the results'. It must not fail on their values: a
  /// routine reports that in a result.
  virtual void run(const Addresses& addresses, const RunContext& context) const = 0;
  /// On a GPU: whether all that `run` does is to queue work, which a CUDA graph could keep.
  virtual bool can_be_replayed() const { return true; }
};

/// What a routine is made from. All of it outlives the routine.
struct RoutineSetup {
  const ScheduledStep& step;
  const Functions& functions;
  const Target& target;
  Device device;

  const Call& call() const { return std::get<Call>(step.work); }
  /// Null if the step does without that one.
  const Function* function(size_t k) const {
    const bool has_it = k < step.functions.size() && step.functions[k] != kNoFunction;
    return has_it ? functions[step.functions[k]].get() : nullptr;
  }
};

using RoutineMaker = std::unique_ptr<Routine>(const RoutineSetup& setup);

// NOLINTBEGIN(readability-redundant-declaration): rows share implementations
#define WEFT_DECLARE_MAKERS(identifier, name, arity, domain, attribute, shape, flags, types, \
                            flops, derivative, decomposition, on_cpu, on_cuda)               \
  namespace cpu {                                                                            \
  RoutineMaker make_##on_cpu;                                                                \
  }                                                                                          \
  namespace cuda {                                                                           \
  RoutineMaker make_##on_cuda;                                                               \
  }
WEFT_ROUTINES(WEFT_DECLARE_MAKERS)
#undef WEFT_DECLARE_MAKERS
// NOLINTEND(readability-redundant-declaration)

std::unique_ptr<Routine> make_routine(const RoutineSetup& setup);

}  // namespace weft
