#pragma once
#include <functional>

namespace weft {

/// Starts a detached thread that never takes one of the host's signals, but for those of faults.
/// Throws if the system has no room for it.
void start_quiet_thread(std::function<void()> work);

}  // namespace weft
