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

std::unique_ptr<Routine> cuda::make_missing(const RoutineSetup& setup) {
  WEFT_FAIL("{} does not run on {}", setup.call().op, setup.device.str());
}

bool has_routine(Op op, DeviceType device) { return maker_of(op, device) != cuda::make_missing; }

std::unique_ptr<Routine> make_routine(const RoutineSetup& setup) {
  return maker_of(setup.call().op, setup.device.type())(setup);
}

}  // namespace weft
