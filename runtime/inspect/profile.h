// Where the time goes. Each `Timed` scope reports to every profile that is running.
#pragma once
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <span>

#include "ir/program/program.h"
#include "runtime/inspect/watch.h"

namespace weft {

/// `kEvaluating` is all of an evaluation that is none of the others.
enum class Phase : uint8_t { kRecording, kEvaluating, kPasses, kCompiling, kRunning };

/// One run of a program. `provenance` is that of each recorded node, or empty.
struct ProgramRun {
  const Program& program;
  std::span<const int64_t> symbols;
  std::span<const Provenance> provenance;
};

/// Times a scope, less those within it. It does nothing unless a profile is running.
class Timed {
 public:
  struct Event;

  /// The name is static.
  Timed(Phase phase, const char* name) {
    if (is_watched()) [[unlikely]]
      start(phase, name);
  }
  /// For steps that are launched together.
  Timed(const ProgramRun& run, std::span<const Step> launched);
  ~Timed() {
    if (event_ != nullptr) [[unlikely]]
      finish();
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

 private:
  void start(Phase phase, const char* name);
  void finish() noexcept;

  Event* event_ = nullptr;
};

bool is_profiling();

class Profile {
 public:
  Profile();
  ~Profile() { stop(); }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  void stop();
  std::string table() const;
  std::string trace() const;

 private:
  friend class Timed;
  using Clock = std::chrono::steady_clock;
  struct Label {
    Phase phase;
    std::string name, place;
    auto operator<=>(const Label&) const = default;
  };
  struct Totals {
    int64_t calls = 0;
    double seconds = 0, bytes = 0, flops = 0;
  };
  struct Span {
    const Label* label;
    int thread;
    Clock::time_point start, end;
  };

  void add(const Timed::Event& event, Clock::time_point end);

  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> end_;
  std::map<Label, Totals> totals_;
  std::deque<Span> spans_;
  std::map<int, Span*> latest_;  // For each thread.
};

}  // namespace weft
