#include "runtime/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <span>
#include <utility>

#include "ir/check.h"
#include "runtime/usable_cores.h"

namespace weft {
namespace {

// In the order of their enums.
constexpr std::array<std::string_view, 3> kModeNames{"lazy", "eager", "reference"};
constexpr std::array<std::string_view, 8> kStageNames{"graph", "optimized", "fused", "loops",
                                                      "llvm",  "asm",       "cuda",  "ptx"};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Enum>
Enum choice(const char* variable, std::string_view value, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, value);
  WEFT_CHECK_AS(BadSetting, found != names.end(), "{}: '{}' is not one of {}", variable, value,
                fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

Mode default_mode() {
  static const Mode mode = [] {
    const std::string_view value = variable("WEFT_MODE");
    return value.empty() ? Mode::kLazy : parse_mode("WEFT_MODE", value);
  }();
  return mode;
}

template <typename Enum>
std::vector<Enum> choices(const char* name, std::span<const std::string_view> names) {
  std::vector<Enum> chosen;
  for (std::string_view list = variable(name); !list.empty();) {
    const size_t length = std::min(list.find_first_of(", "), list.size());
    if (length > 0) chosen.push_back(choice<Enum>(name, list.substr(0, length), names));
    list.remove_prefix(std::min(length + 1, list.size()));
  }
  return chosen;
}

thread_local std::optional<Mode> chosen_mode;

}  // namespace

Mode current_mode() { return chosen_mode ? *chosen_mode : default_mode(); }

ModeGuard::ModeGuard(Mode mode) : previous_(current_mode()) { chosen_mode = mode; }

ModeGuard::~ModeGuard() { chosen_mode = previous_; }

int default_thread_count() {
  const std::string_view value = variable("WEFT_NUM_THREADS");
  if (value.empty()) return std::min(usable_cores(), kMaxThreads);
  int count = 0;
  const bool is_number = std::from_chars(value.begin(), value.end(), count).ptr == value.end();
  WEFT_CHECK_AS(BadSetting, is_number && count >= 1 && count <= kMaxThreads,
                "WEFT_NUM_THREADS: '{}' is not a number from 1 to {}", value, kMaxThreads);
  return count;
}

std::string cache_folder() {
  const std::string own(variable("WEFT_CACHE_DIR"));
  const std::string shared(variable("XDG_CACHE_HOME"));
  const std::string home(variable("HOME"));
  if (!own.empty()) return own == "none" ? "" : own;
  if (shared.starts_with('/')) return shared + "/weft";
  return home.empty() ? "" : home + "/.cache/weft";
}

bool optimizes_at_once() {
  static const bool at_once = [] {
    constexpr std::array<std::string_view, 2> kNames{"hot", "always"};
    const std::string_view value = variable("WEFT_OPTIMIZE");
    return !value.empty() && choice<bool>("WEFT_OPTIMIZE", value, kNames);
  }();
  return at_once;
}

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
  const std::string_view value = variable("WEFT_SOURCE_LINES");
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
