#include "runtime/device/routine.h"

namespace weft {
namespace {

RoutineMaker* maker_of(Op op, DeviceType device) {
#define WEFT_MAKER_ROW(identifier, name, arity, domain, attribute, shape, flags, types, flops, \
                       derivative, decomposition, on_cpu, on_cuda)                             \
  if (op == Op::identifier) return device == kCPU ? cpu::make_##on_cpu : cuda::make_##on_cuda;
  WEFT_ROUTINES(WEFT_MAKER_ROW)
  WEFT_BUG("{} is not a routine", op);
}

}  // namespace

// The passes decompose those that a device lacks.
std::unique_ptr<Routine> cpu::make_missing(const RoutineSetup& setup) {
  WEFT_FAIL("{} does not run on {}", setup.call().op, setup.device.str());
}
std::unique_ptr<Routine> cuda::make_missing(const RoutineSetup& setup) {
  return cpu::make_missing(setup);
}

std::unique_ptr<Routine> make_routine(const RoutineSetup& setup) {
  return maker_of(setup.call().op, setup.device.type())(setup);
}

}  // namespace weft
