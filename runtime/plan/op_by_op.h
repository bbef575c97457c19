#pragma once
#include "runtime/device/buffer.h"
#include "runtime/plan/pieces.h"

namespace weft {

/// Runs a graph with no plan of its own, on the plans of single ops. There are few of those, and
/// their sizes soon become arguments, so even a program that never repeats a graph stops compiling.
///
/// It keeps the promise of `Executable::run`: all that can fail comes before the first piece
/// starts, which is when it sets `has_started`.
std::vector<BufferRef> run_op_by_op(const Pieces& pieces, std::span<const BufferRef> inputs,
                                    bool allows_tf32, bool& has_started);

}  // namespace weft
