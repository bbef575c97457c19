#include "passes/program/overwrite.h"

#include <algorithm>

namespace weft {
namespace {

bool are_apart(const Index& a, const Index& b) {
  const Index::Bounds first = a.bounds();
  const Index::Bounds second = b.bounds();
  return assume_at_most(first.max + 1, second.min) || assume_at_most(second.max + 1, first.min);
}

// Each sweep over the serial loops loads afresh, so a store inside one must be in the last.
bool follows_all_loads(const Kernel& kernel, int store) {
  if (kernel.body[store].op != Op::kStore) return false;
  const std::vector<Placement> placements = place_instructions(kernel);
  const auto is_swept = [&](int id) { return (placements[id].loops & serial_loops(kernel)) != 0; };
  if (!is_swept(store)) return true;
  for (int id = 0; id < kernel.size(); ++id) {
    const bool reduces = kind_of(kernel.body[id].op) == OpKind::kReduce;
    const int sweep = placements[id].sweep - (reduces ? 1 : 0);
    if ((reduces || is_swept(id)) && sweep > placements[store].sweep) return false;
  }
  return true;
}

}  // namespace

bool can_overwrite(const Step& step, int read, int written) {
  const Kernel* kernel = step.kernel();
  if (kernel == nullptr) return false;
  const auto place = [&](const Instruction& access) {
    return access.index + Index(step.pointers[access.argument].offset);
  };
  for (int id = 0; id < kernel->size(); ++id) {
    const Instruction& store = kernel->body[id];
    if (!store.writes() || step.pointers[store.argument].buffer != written) continue;
    const auto is_safe = [&](const Instruction& load) {
      if (load.op != Op::kLoad || step.pointers[load.argument].buffer != read) return true;
      return place(load) == place(store) ? follows_all_loads(*kernel, id)
                                         : are_apart(place(load), place(store));
    };
    if (!std::ranges::all_of(kernel->body, is_safe)) return false;
  }
  return true;
}

}  // namespace weft
