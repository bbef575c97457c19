#pragma once
#include "ir/program/program.h"

namespace weft {

/// Gives each buffer its `allocation` (buffer assignment). A result takes over the memory of a
/// temporary or donated input that its step is the last to read, if no element is read after it is
/// overwritten; failing that, memory that an earlier step left free. A partial write whose initial
/// value is still needed gets a copy of it first. Nothing is allocated once steps run, so running
/// out of memory destroys no input.
[[nodiscard]] Program plan_memory(Program program);

}  // namespace weft
