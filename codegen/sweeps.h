// What every back end asks of a kernel's placements.
#pragma once
#include <optional>
#include <vector>

#include "ir/kernel/kernel.h"

namespace weft {

/// The stride with which `index` moves as the loop advances, if that is the same at every step.
std::optional<Size> stride_along(const Index& index, int loop,
                                 const std::vector<Placement>& placements);

/// The reductions, and the writes that vary with the serial loops, of the sweeps `first` to `last`.
std::vector<int> work_of_sweeps(const Kernel& kernel, const std::vector<Placement>& placements,
                                int first, int last);

}  // namespace weft
