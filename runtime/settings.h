// The `WEFT_*` environment variables, each read once. A bad value is an `Error` at every use.
#pragma once
#include <string_view>
#include <vector>

#include "weft/runtime.h"

namespace weft {

inline constexpr int kMaxThreads = 1024;

/// `WEFT_NUM_THREADS`, or the cores that the process may use.
int default_thread_count();
/// `WEFT_DUMP`: the stages to print at each evaluation.
const std::vector<Stage>& stages_to_print();

std::string_view stage_name(Stage stage);

}  // namespace weft
