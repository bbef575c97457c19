#include "runtime/inspect/origins.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "runtime/settings.h"
#include "support/lock.h"

namespace weft {
namespace {

// Deeper than any of weft's own calls go.
constexpr int kMaxFrames = 48;

// Inline functions from weft's headers and the standard library's are in the user's binary too.
bool is_in_a_library(std::string_view file) {
  return file.find("/include/weft/") != std::string_view::npos ||
         file.find("/include/c++/") != std::string_view::npos;
}

const void* binary_of(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 ? place.dli_fbase : nullptr;
}

// A return address is just past its call.
std::optional<SourceLine> users_line_at(const void* address) {
  if (binary_of(address) == binary_of(reinterpret_cast<const void*>(&binary_of)))
    return std::nullopt;
  for (SourceLine& line : source_lines_at(static_cast<const char*>(address) - 1)) {
    if (!is_in_a_library(line.file)) return std::move(line);
  }
  return std::nullopt;
}

SourceLine find_on_stack() {
  std::array<void*, kMaxFrames> frames{};
  const int count = backtrace(frames.data(), kMaxFrames);
  static std::mutex mutex;
  static auto& known = *new std::unordered_map<const void*, std::optional<SourceLine>>;
  const Lock lock(mutex);
  // The linker may have kept a copy of an inline function that has no debug information. So a bare
  // address gives way to a line further out in the same binary.
  SourceLine bare;
  const void* first = nullptr;
  // A sanitizer's own backtrace() is the first frame.
  for (int k = 1; k < count; ++k) {
    const auto [entry, is_new] = known.try_emplace(frames[k]);
    if (is_new) entry->second = users_line_at(frames[k]);
    if (!entry->second) continue;
    if (entry->second->line > 0)
      return first == nullptr || binary_of(first) == binary_of(frames[k]) ? *entry->second : bare;
    if (first != nullptr) continue;
    first = frames[k];
    bare = *entry->second;
  }
  return bare;
}

std::atomic<SourceLine (*)()> caller_finder{find_on_stack};
constinit thread_local const Origin* scope = nullptr;
constinit thread_local std::optional<const Origin*> in_use;

// A variable's value is checked at the first op, where there is a caller to tell of a mistake.
enum class Lines : uint8_t { kOff, kOn, kAsVariablesSay };
std::atomic<Lines> lines{[] {
  const bool is_asked =
      std::getenv("WEFT_SOURCE_LINES") != nullptr || std::getenv("WEFT_LOG") != nullptr;
  watchers += int{is_asked};
  return is_asked ? Lines::kAsVariablesSay : Lines::kOff;
}()};

}  // namespace

bool note_source_lines(bool enabled) {
  const Lines before = lines.exchange(enabled ? Lines::kOn : Lines::kOff);
  watchers += int{enabled} - int{before != Lines::kOff};
  return before == Lines::kOn || (before == Lines::kAsVariablesSay && starts_with_source_lines());
}

void set_caller_finder(SourceLine (*find)()) { caller_finder = find; }

SourceLine users_line() { return caller_finder.load()(); }

const Origin* origin_of_call(const char* op) {
  if (lines == Lines::kAsVariablesSay) note_source_lines(starts_with_source_lines());
  if (lines == Lines::kOff && scope == nullptr) return nullptr;
  SourceLine caller = lines == Lines::kOn ? users_line() : SourceLine();
  return intern({std::move(caller.file), caller.line, op, scope != nullptr ? scope->scope : ""});
}

const Origin* find_origin() { return in_use ? *in_use : origin_of_call(""); }

const Origin* enter_scope(const std::string& name) {
  const Origin* inner = intern({.scope = scope != nullptr ? scope->scope + "/" + name : name});
  ++watchers;
  return std::exchange(scope, inner);
}

void leave_scope(const Origin* outer) {
  scope = outer;
  --watchers;
}

UseOrigin::UseOrigin(const Origin* origin) : previous_(std::exchange(in_use, origin)) {}

UseOrigin::~UseOrigin() { in_use = previous_; }

}  // namespace weft
