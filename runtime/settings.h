// The `WEFT_*` environment variables of the compiler, each read once.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "support/environment.h"
#include "weft/runtime.h"

namespace weft {

/// True only if `current_mode` would give lazy. Every op asks.
inline constinit thread_local bool is_known_lazy = false;

/// `WEFT_CACHE_DIR`, or the user's cache folder; empty if there is none.
std::string cache_folder();
/// `WEFT_OPTIMIZE`: whether kernels skip the quick tier.
bool optimizes_at_once();
/// `WEFT_COMPILE`: which graphs are compiled whole. The others run op by op.
enum class CompilePolicy : uint8_t { kPaying, kAlways, kNever };
CompilePolicy compile_policy();
/// From now on, unless `WEFT_COMPILE` says otherwise.
void prefer_compiling_always();
/// What `set_float32_matmul_precision` last said.
bool allows_tf32();
/// `WEFT_DUMP`: the stages to print at each evaluation.
const std::vector<Stage>& stages_to_print();

/// `WEFT_LOG`
enum class Topic : uint8_t { kEval, kCompile };
bool logs(Topic topic);
/// `WEFT_SOURCE_LINES`; by default, whether anything is logged.
bool starts_with_source_lines();

/// `asker` goes in front of the error for an unknown name.
Mode parse_mode(const char* asker, std::string_view name);
Stage parse_stage(const char* asker, std::string_view name);
std::string_view stage_name(Stage stage);

}  // namespace weft
