#include "runtime/plan/background.h"

#include <pthread.h>

#include <atomic>
#include <deque>
#include <thread>

#include "support/lock.h"
#include "support/os/float_mode.h"
#include "support/os/quiet_thread.h"

namespace weft {
namespace {

std::mutex queue_lock;
constinit std::atomic<bool> has_thread{false};

std::deque<std::function<void()>>& queue() {
  static auto& jobs = *new std::deque<std::function<void()>>;
  return jobs;
}

// A fork waits for the job under way. The child keeps the rest, for when it queues one of its own.
[[maybe_unused]] const int is_forgotten_in_a_child =
    pthread_atfork(nullptr, nullptr, [] { has_thread = false; });

bool run_next_job() {
  const DelayFork working;
  Lock lock(queue_lock);
  if (queue().empty()) return has_thread = false;
  const std::function<void()> job = std::move(queue().front());
  queue().pop_front();
  lock.unlock();
  try {
    job();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see the header
  }
  return true;
}

}  // namespace

void run_in_background(std::function<void()> job) noexcept try {
  // A program that links weft's objects itself destroys LLVM's statics at exit, just after these.
  struct Waiter {
    ~Waiter() { wait_for_background(); }
  };
  static thread_local const Waiter waiter;
  Lock lock(queue_lock);
  queue().push_back(std::move(job));
  if (has_thread) return;
  start_quiet_thread([] {
    const StandardFloatMode float_mode;
    while (run_next_job()) {
    }
  });
  has_thread = true;
} catch (const std::exception&) {
  return;
}

void wait_for_background() {
  while (has_thread) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace weft
