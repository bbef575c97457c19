#pragma once
#include <string_view>

namespace weft {

/// From now on, each of the host's buffers lies between two pages that fault, and touches the one
/// at its `start` or `end`.
void guard_buffers(std::string_view side);

}  // namespace weft
