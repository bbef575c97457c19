#pragma once
#include "ir/program/program.h"

namespace weft {

/// Whether the kernel passes over its serial loops just once, so that their range can be cut up.
bool can_split_reduction(const Kernel& kernel);

/// Into how many pieces each row is best cut, to be reduced separately; 1 to leave it whole.
/// It depends on sizes and strides alone, so results do not depend on the number of threads.
int choose_pieces(const Kernel& kernel);

/// Appends a reducing step to the program as two: the first reduces each of `pieces` parts of every
/// row, in parallel, and the second combines the parts and does what follows the reduction.
void append_split_reduction(Program& program, const Step& step, int pieces);

}  // namespace weft
