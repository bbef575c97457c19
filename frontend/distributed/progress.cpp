#include "frontend/distributed/progress.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/inspect/profile.h"
#include "runtime/trace/evaluate.h"
#include "support/check.h"
#include "support/os/quiet_thread.h"

namespace weft::distributed {
namespace {

using namespace std::chrono_literals;
using Time = std::chrono::steady_clock;

// A socket's buffer holds more than a fast link carries in this time, and waking takes a fortieth
// of it from the kernels.
constexpr auto kNap = 250us;
// A rank that is later than this is doing something else, and can have the core.
constexpr auto kPatience = 50ms;

struct Progress {
  void sweep() {
    requests.remove_if([](const std::shared_ptr<Request>& request) {
      try {
        if (!request->advance()) return false;
      } catch (const Error& error) {
        request->failure = error.what();
        // The library may still be using its memory.
        abandoned().push_back(request);
      }
      request->has_ended = true;
      return true;
    });
  }

  [[noreturn]] void run_in_background() {
    std::unique_lock lock(mutex);
    while (true) {
      has_work.wait(lock, [&] { return uses_thread && !requests.empty() && !broken; });
      sweep();
      lock.unlock();
      std::this_thread::sleep_for(kNap);
      lock.lock();
    }
  }

  static std::list<std::shared_ptr<Request>>& abandoned() {
    static auto& all = *new std::list<std::shared_ptr<Request>>;
    return all;
  }

  std::mutex mutex;
  std::condition_variable has_work;
  std::list<std::shared_ptr<Request>> requests;
  bool has_thread = false, uses_thread = false;
  std::chrono::duration<double> timeout{};
  int rank = 0;
  std::optional<std::string> broken;
};

Progress& progress() {
  static auto& only = *new Progress;
  return only;
}

void spin_until_ended(const Request& request) {
  Progress& all = progress();
  const Time::time_point start = Time::now();
  while (!has_ended(request)) {
    const auto waited = Time::now() - start;
    if (waited > all.timeout) {
      const std::scoped_lock lock(all.mutex);
      all.broken = fmt::format(
          "rank {} waited more than {:g} s for {}. Another rank has stopped, "
          "or has not called it.",
          all.rank, all.timeout.count(), request.text);
    } else if (waited < kPatience || request.is_moving) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
}

}  // namespace

void start_progress(bool has_thread, std::chrono::duration<double> timeout, int rank) {
  Progress& all = progress();
  const std::scoped_lock lock(all.mutex);
  all.uses_thread = has_thread;
  all.timeout = timeout;
  all.rank = rank;
  if (has_thread && !std::exchange(all.has_thread, true))
    start_quiet_thread([&] { all.run_in_background(); });
}

bool has_background_progress() { return progress().uses_thread; }

void finish_progress() {
  std::list<std::shared_ptr<Request>> waiting;
  under_the_lock([&] { waiting = progress().requests; });
  for (const std::shared_ptr<Request>& request : waiting) wait_for(*request);
}

void under_the_lock(absl::FunctionRef<void()> call) {
  const std::scoped_lock lock(progress().mutex);
  WEFT_CHECK(!progress().broken, "distributed: {}", *progress().broken);
  call();
}

bool has_timed_out() {
  const std::scoped_lock lock(progress().mutex);
  return progress().broken.has_value();
}

std::shared_ptr<Request> submit(absl::FunctionRef<std::shared_ptr<Request>()> make) {
  std::shared_ptr<Request> request;
  under_the_lock([&] {
    progress().requests.push_back(request = make());
    progress().sweep();
  });
  progress().has_work.notify_one();
  return request;
}

bool has_ended(const Request& request) {
  if (!request.has_ended) under_the_lock([] { progress().sweep(); });
  return request.has_ended;
}

void wait_for(const Request& request) {
  const Timed timed(Phase::kRunning, request.op);
  if (!request.has_ended) as_in_an_evaluation([&] { spin_until_ended(request); });
  WEFT_CHECK(!request.failure, "{}: {}", request.op, *request.failure);
}

}  // namespace weft::distributed
