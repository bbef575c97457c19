#include "runtime/settings.h"
#include "weft/device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <utility>

namespace weft {
namespace {

// In the order of their enums.
constexpr std::array<std::string_view, 3> kModeNames{"lazy", "eager", "reference"};
constexpr std::array<std::string_view, 8> kStageNames{"graph", "optimized", "fused", "loops",
                                                      "llvm",  "asm",       "cuda",  "ptx"};

Mode default_mode() {
  static const Mode mode = [] {
    const std::string_view value = environment_variable("WEFT_MODE");
    return value.empty() ? Mode::kLazy : parse_mode("WEFT_MODE", value);
  }();
  return mode;
}

template <typename Enum>
std::vector<Enum> choices(const char* name, std::span<const std::string_view> names) {
  std::vector<Enum> chosen;
  for (std::string_view list = environment_variable(name); !list.empty();) {
    const size_t length = std::min(list.find_first_of(", "), list.size());
    if (length > 0) chosen.push_back(choice<Enum>(name, list.substr(0, length), names));
    list.remove_prefix(std::min(length + 1, list.size()));
  }
  return chosen;
}

thread_local std::optional<Mode> chosen_mode;

void choose_mode(Mode mode) {
  chosen_mode = mode;
  is_known_lazy = mode == Mode::kLazy;
}

constexpr std::array<std::string_view, 3> kPrecisionNames{"highest", "high", "medium"};
constinit std::atomic<size_t> matmul_precision{0};

constinit std::atomic<CompilePolicy> usual_policy{CompilePolicy::kPaying};

}  // namespace

Mode current_mode() {
  const Mode mode = chosen_mode ? *chosen_mode : default_mode();
  is_known_lazy = mode == Mode::kLazy;
  return mode;
}

ModeGuard::ModeGuard(Mode mode) : previous_(current_mode()) { choose_mode(mode); }

ModeGuard::~ModeGuard() { choose_mode(previous_); }

std::string cache_folder() {
  const std::string own(environment_variable("WEFT_CACHE_DIR"));
  const std::string shared(environment_variable("XDG_CACHE_HOME"));
  const std::string home(environment_variable("HOME"));
  if (!own.empty()) return own == "none" ? "" : own;
  if (shared.starts_with('/')) return shared + "/weft";
  return home.empty() ? "" : home + "/.cache/weft";
}

bool optimizes_at_once() {
  static const bool at_once = [] {
    constexpr std::array<std::string_view, 2> kNames{"hot", "always"};
    const std::string_view value = environment_variable("WEFT_OPTIMIZE");
    return !value.empty() && choice<bool>("WEFT_OPTIMIZE", value, kNames);
  }();
  return at_once;
}

CompilePolicy compile_policy() {
  static const auto chosen = []() -> std::optional<CompilePolicy> {
    constexpr std::array<std::string_view, 3> kNames{"paying", "always", "never"};
    const std::string_view value = environment_variable("WEFT_COMPILE");
    if (value.empty()) return std::nullopt;
    return choice<CompilePolicy>("WEFT_COMPILE", value, kNames);
  }();
  return chosen.value_or(usual_policy);
}

void prefer_compiling_always() { usual_policy = CompilePolicy::kAlways; }

void set_float32_matmul_precision(const std::string& precision) {
  matmul_precision = choice<size_t>("set_float32_matmul_precision", precision, kPrecisionNames);
}

std::string get_float32_matmul_precision() {
  return std::string(kPrecisionNames.at(matmul_precision));
}

bool allows_tf32() { return matmul_precision > 0; }

const std::vector<Stage>& stages_to_print() {
  static const auto& stages = *new std::vector(choices<Stage>("WEFT_DUMP", kStageNames));
  return stages;
}

bool logs(Topic topic) {
  constexpr std::array<std::string_view, 2> kNames{"eval", "compile"};
  static const auto& topics = *new std::vector(choices<Topic>("WEFT_LOG", kNames));
  return std::ranges::count(topics, topic) != 0;
}

bool starts_with_source_lines() {
  constexpr std::array<std::string_view, 2> kNames{"0", "1"};
  const std::string_view value = environment_variable("WEFT_SOURCE_LINES");
  return value.empty() ? logs(Topic::kEval) || logs(Topic::kCompile)
                       : choice<bool>("WEFT_SOURCE_LINES", value, kNames);
}

Mode parse_mode(const char* asker, std::string_view name) {
  return choice<Mode>(asker, name, kModeNames);
}

Stage parse_stage(const char* asker, std::string_view name) {
  return choice<Stage>(asker, name, kStageNames);
}

std::string_view stage_name(Stage stage) { return kStageNames.at(static_cast<size_t>(stage)); }

}  // namespace weft
