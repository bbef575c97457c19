// How a step's accesses fall when its work and its buffers are each cut into equal rows.
#pragma once
#include "ir/program/program.h"

namespace weft {

/// The counts of rows at which the step's own loops can be cut.
Shape natural_row_counts(const Step& step);

/// For each pointer, whether each of `rows` parts of the work touches only the same part of the
/// buffer. Gives nothing if the work cannot be cut so.
std::optional<std::vector<bool>> stays_in_rows(const Program& program, const Step& step,
                                               const Size& rows);

/// Whether the step is an element-wise kernel over `rows` by `columns`, which reads `buffer` only
/// at the position that it computes.
bool reads_in_place(const Step& step, int buffer, const Size& rows, const Size& columns);

}  // namespace weft
