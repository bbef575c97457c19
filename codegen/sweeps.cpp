#include "codegen/sweeps.h"

namespace weft {

std::optional<Size> stride_along(const Index& index, int loop,
                                 const std::vector<Placement>& placements) {
  for (const auto& [atom, coefficient] : index.terms()) {
    if (atom.kind != Atom::Kind::kLoop && (loops_of(atom, placements) & loop_bit(loop)) != 0) {
      return std::nullopt;
    }
  }
  return index.stride_of(loop);
}

std::vector<int> work_of_sweeps(const Kernel& kernel, const std::vector<Placement>& placements,
                                int first, int last) {
  std::vector<int> work;
  for (int id = 0; id < kernel.size(); ++id) {
    const bool reduces = kind_of(kernel.body[id].op) == OpKind::kReduce;
    const bool is_swept = (placements[id].loops & serial_loops(kernel)) != 0;
    const int own = placements[id].sweep - (reduces ? 1 : 0);
    if ((reduces || (kernel.body[id].writes() && is_swept)) && own >= first && own <= last)
      work.push_back(id);
  }
  return work;
}

}  // namespace weft
