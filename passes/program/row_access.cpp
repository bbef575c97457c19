#include "passes/program/row_access.h"

#include <algorithm>

#include "passes/fusion/split_loops.h"

namespace weft {
namespace {

// The row-major position in the first `count` loops.
Index position_in(const Kernel& kernel, int count) {
  Index position;
  for (int loop = 0; loop < count; ++loop) {
    const Size& extent = kernel.loops[loop].extent;
    position = position * extent + Index::loop(loop, extent);
  }
  return position;
}

// A kernel with a matmul's accesses. Only the batch and the rows are parallel, as only they are
// cut.
Kernel accesses_of(const MatmulDef& matmul) {
  Kernel kernel;
  for (const Size& size : matmul.batch) kernel.loops.push_back({size});
  const int m = kernel.loop_count();
  kernel.loops.insert(kernel.loops.end(), {{matmul.m}, {matmul.n, true}, {matmul.k, true}});
  const auto place = [&](const Shape& strides, int row_loop, int column_loop) {
    Index index;
    for (int dim = 0; dim < m + 2; ++dim) {
      int loop = dim;
      if (dim >= m) loop = dim == m ? row_loop : column_loop;
      index = index + Index::loop(loop, kernel.loops[loop].extent) * strides[dim];
    }
    return index;
  };
  kernel.body = {{.op = Op::kLoad, .index = place(matmul.a_strides, m, m + 2), .argument = 0},
                 {.op = Op::kLoad, .index = place(matmul.b_strides, m + 2, m + 1), .argument = 1},
                 {.op = Op::kStore, .index = position_in(kernel, m + 2), .argument = 2}};
  return kernel;
}

Kernel accesses_of(const Step& step) {
  if (const std::optional<MatmulDef> matmul = step.matmul()) return accesses_of(*matmul);
  return step.kernel() != nullptr ? *step.kernel() : Kernel{};
}

}  // namespace

Shape natural_row_counts(const Step& step) {
  Shape counts;
  for (const Loop& loop : accesses_of(step).loops) {
    if (!loop.serial) counts.push_back(counts.empty() ? loop.extent : counts.back() * loop.extent);
  }
  return counts;
}

std::optional<std::vector<bool>> stays_in_rows(const Program& program, const Step& step,
                                               const Size& rows) {
  Kernel kernel = accesses_of(step);
  const std::optional<int> row_loops = split_off_rows(kernel, rows);
  if (!row_loops) return std::nullopt;
  const Index row = position_in(kernel, *row_loops);
  std::vector<bool> stays(step.pointers.size(), true);
  for (const Instruction& access : kernel.body) {
    if (kind_of(access.op) != OpKind::kMemory) continue;
    const Pointer& pointer = step.pointers[access.argument];
    const std::optional<Size> width =
        divide_exactly(program.buffers[pointer.buffer].elements, rows);
    const Index::Bounds within =
        (access.index + Index(pointer.offset) + row * (0 - width.value_or(0))).bounds();
    if (!width || !assume_at_most(0, within.min) || !assume_at_most(within.max + 1, *width)) {
      stays[access.argument] = false;
    }
  }
  return stays;
}

bool reads_in_place(const Step& step, int buffer, const Size& rows, const Size& columns) {
  if (step.kernel() == nullptr) return false;
  Kernel kernel = std::get<Kernel>(step.work);
  const std::optional<int> row_loops = split_off_rows(kernel, rows);
  if (kernel.has_serial_loop() || row_loops != kernel.loop_count() - 1 ||
      !identical(kernel.loops.back().extent, columns)) {
    return false;
  }
  const Index position = position_in(kernel, kernel.loop_count());
  return std::ranges::all_of(kernel.body, [&](const Instruction& load) {
    if (load.op != Op::kLoad || step.pointers[load.argument].buffer != buffer) return true;
    return load.index + Index(step.pointers[load.argument].offset) == position;
  });
}

}  // namespace weft
