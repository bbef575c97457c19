#pragma once
#include <absl/functional/function_ref.h>

namespace weft {

/// Runs `task(0)` to `task(count - 1)` on the calling thread and any idle workers, and returns when
/// all are done. If another thread has the workers, the caller runs them all itself. Once every
/// task has ended, the first exception, if any, is thrown again.
void parallel_for(int count, absl::FunctionRef<void(int)> task);

}  // namespace weft
