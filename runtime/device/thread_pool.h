#pragma once
#include <absl/functional/function_ref.h>

namespace weft {

/// Runs `task(0)` to `task(count - 1)` on the calling thread and any idle workers, and returns when
/// all are done. Threads that call it at once share the workers. Once every
/// task has ended, the first exception, if any, is thrown again.
void parallel_for(int count, absl::FunctionRef<void(int)> task);

}  // namespace weft
