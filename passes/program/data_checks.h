#pragma once
#include "ir/program/scheduled_program.h"

namespace weft {

/// Makes the witness of each `checked` node an output of the graph, after those that it has, and
/// says what a bad element in each means. A program that runs by itself then reports its own
/// errors. The trace needs no such list, since it marks each value that depends on a failed check.
[[nodiscard]] std::vector<DataCheck> expose_data_checks(Graph& graph);

}  // namespace weft
