#include "runtime/inspect/profile.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "ir/layout.h"
#include "passes/program/step_cost.h"
#include "runtime/inspect/wording.h"
#include "support/check.h"
#include "support/lock.h"

namespace weft {

struct Timed::Event {
  Profile::Label label;
  Cost cost;
  Event* outer;
  Profile::Clock::duration within{};
  Profile::Clock::time_point start = Profile::Clock::now();
};

namespace {

// These bound a profile that is left running to tens of megabytes.
constexpr size_t kMaxSpans = 1'000'000;
constexpr size_t kMaxNames = 6;  // Of the steps in one launch.
constexpr size_t kMaxRows = 100'000;
constexpr std::array kPhaseNames{"recording", "launching", "passes", "compiling", "kernels"};

std::mutex profile_lock;
std::atomic<int> running_count{0};
constinit thread_local Timed::Event* innermost = nullptr;

std::set<Profile*>& running() {
  static auto& profiles = *new std::set<Profile*>;
  return profiles;
}

double seconds_in(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

bool is_profiling() { return running_count.load(std::memory_order_relaxed) != 0; }

void Timed::start(Phase phase, const char* name) {
  if (is_profiling()) innermost = event_ = new Event{{phase, name}, {}, innermost};
}

// Describing the steps is the profiler's own work, and is charged to nothing.
Timed::Timed(const ProgramRun& run, std::span<const Step> launched) {
  const auto before = Profile::Clock::now();
  std::vector<const Step*> steps;
  for (const Step& step : launched) steps.push_back(&step);
  std::vector<std::string> names;
  std::vector<const Origin*> origins;
  for (const Step* step : steps) {
    std::string name = step_name(*step);
    if (const std::optional<MatmulDef> matmul = step->matmul())
      name += fmt::format(
          " {}", IntArrayRef(bound({element_count(matmul->batch), matmul->m, matmul->n, matmul->k},
                                   run.symbols)));
    if (names.size() < kMaxNames && std::ranges::count(names, name) == 0) names.push_back(name);
    for (const int node : step->recorded) {
      if (node < std::ssize(run.provenance)) origins.push_back(run.provenance[node].origin);
    }
  }
  if (names.size() < steps.size())
    names.push_back(fmt::format("{} more", steps.size() - names.size()));
  event_ =
      new Event{{Phase::kRunning, fmt::format("{}", fmt::join(names, " + ")), places_text(origins)},
                cost_of(run.program, steps, run.symbols),
                innermost};
  if (innermost != nullptr) innermost->within += event_->start - before;
  innermost = event_;
}

void Timed::finish() noexcept {
  const auto end = Profile::Clock::now();
  const std::unique_ptr<Event> event(event_);
  innermost = event->outer;
  try {
    const Lock lock(profile_lock);
    for (Profile* profile : running()) profile->add(*event, end);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the event is lost, and no more
  }
  if (innermost != nullptr) innermost->within += Profile::Clock::now() - event->start;
}

Profile::Profile() {
  const Lock lock(profile_lock);
  running().insert(this);
  ++running_count;
  ++watchers;
}

void Profile::stop() {
  const Lock lock(profile_lock);
  if (running().erase(this) == 0) return;
  end_ = Clock::now();
  --running_count;
  --watchers;
}

// Ops that are recorded one after another are one span.
void Profile::add(const Timed::Event& event, Clock::time_point end) {
  if (event.start < start_) return;
  const bool has_room = totals_.size() < kMaxRows || totals_.contains(event.label);
  auto& [label, totals] =
      *totals_.try_emplace(has_room ? event.label : Label{event.label.phase, "others"}).first;
  ++totals.calls;
  totals.seconds += seconds_in(end - event.start - event.within);
  totals.bytes += event.cost.bytes;
  totals.flops += event.cost.flops;
  static thread_local const int thread = gettid();
  Span*& latest = latest_[thread];
  if (label.phase == Phase::kRecording && latest != nullptr && latest->label == &label &&
      latest->end <= event.start) {
    latest->end = end;
  } else {
    latest = spans_.size() < kMaxSpans
                 ? &spans_.emplace_back(Span{&label, thread, event.start, end})
                 : nullptr;
  }
}

std::string Profile::table() const {
  const Lock lock(profile_lock);
  std::array<double, kPhaseNames.size()> phases{};
  std::vector<std::pair<Label, Totals>> kernels;
  for (const auto& [label, totals] : totals_) {
    phases[static_cast<size_t>(label.phase)] += totals.seconds;
    if (label.phase == Phase::kRunning) kernels.emplace_back(label, totals);
  }
  std::ranges::stable_sort(kernels, std::greater(),
                           [](const auto& row) { return row.second.seconds; });
  std::string text = fmt::format("{:<10}{:12.3f} ms\n", "in all",
                                 1e3 * seconds_in(end_.value_or(Clock::now()) - start_));
  for (size_t k = 0; k < phases.size(); ++k)
    text += fmt::format("{:<10}{:12.3f} ms\n", kPhaseNames[k], 1e3 * phases[k]);
  text += fmt::format("\n{:>8}{:>11}{:>10}{:>8}{:>9}  kernel\n", "calls", "ms", "us each", "GB/s",
                      "GFLOP/s");
  for (const auto& [label, totals] : kernels) {
    text +=
        fmt::format("{:8}{:11.3f}{:10.1f}{:8.1f}{:9.1f}  {}{}{}\n", totals.calls,
                    1e3 * totals.seconds, 1e6 * totals.seconds / static_cast<double>(totals.calls),
                    totals.bytes / totals.seconds / 1e9, totals.flops / totals.seconds / 1e9,
                    label.name, label.place.empty() ? "" : " at ", label.place);
  }
  return text;
}

std::string Profile::trace() const {
  const Lock lock(profile_lock);
  std::string text = fmt::format(
      R"({{"traceEvents":[{{"ph":"M","name":"process_name","pid":{},"args":{{"name":"weft"}}}})",
      getpid());
  for (const auto& [label, thread, start, end] : spans_) {
    text += fmt::format(
        R"(,{}{{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"at":{}}}}})",
        '\n', json_text(label->name), kPhaseNames[static_cast<size_t>(label->phase)], getpid(),
        thread, 1e6 * seconds_in(start - start_), 1e6 * seconds_in(end - start),
        json_text(label->place));
  }
  return text + "]}\n";
}

}  // namespace weft
