#include "support/lock.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace weft {
namespace {

constexpr unsigned kForking = 1U << 31;
// How many threads delay forks, and whether one is waiting or under way.
std::atomic<unsigned> state{0};
constinit thread_local int depth = 0;

void pause() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

// The host's own fork handlers may use weft, so the forking thread is not stopped itself.
void before_fork() {
  while ((state.fetch_or(kForking) & kForking) != 0) pause();
  while (state != (kForking | unsigned{depth > 0})) pause();
  ++depth;
}

void in_parent() {
  --depth;
  state &= ~kForking;
}

void in_child() { state = unsigned{--depth > 0}; }

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

DelayFork::DelayFork() {
  if (depth++ > 0) return;
  while ((state++ & kForking) != 0) {
    --state;
    while ((state & kForking) != 0) pause();
  }
}

DelayFork::~DelayFork() {
  if (--depth == 0) --state;
}

void DelayFork::leave_to_callers() { ++depth; }

}  // namespace weft
