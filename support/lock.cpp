#include "support/lock.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "support/spin.h"
#include "support/thread_shard.h"

namespace weft {
namespace {

// Most locks are held for about a microsecond, and going to sleep on one costs ten.
constexpr int kTriesBeforeSleeping = 64, kSpinsPerTry = 4;

// How many threads delay forks.
struct alignas(kCacheLineBytes) Count {
  std::atomic<int> threads{0};
};
constinit std::array<Count, kShards> delaying;
// Whether a fork is waiting or under way.
alignas(kCacheLineBytes) constinit std::atomic<bool> is_forking{false};
constinit thread_local int depth = 0;

void pause() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

int own_part_of(int shard) { return int{depth > 0 && shard == thread_shard()}; }

// The host's own fork handlers may use weft, so the forking thread is not stopped itself.
void before_fork() {
  while (is_forking.exchange(true)) pause();
  for (int shard = 0; shard < kShards; ++shard) {
    while (delaying[shard].threads != own_part_of(shard)) pause();
  }
  ++depth;
}

void in_parent() {
  --depth;
  is_forking = false;
}

void in_child() {
  in_parent();
  for (int shard = 0; shard < kShards; ++shard) delaying[shard].threads = own_part_of(shard);
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

DelayFork::DelayFork() {
  if (depth++ > 0) return;
  std::atomic<int>& threads = delaying[thread_shard()].threads;
  for (++threads; is_forking; ++threads) {
    --threads;
    while (is_forking) pause();
  }
}

DelayFork::~DelayFork() {
  if (--depth == 0) --delaying[thread_shard()].threads;
}

void DelayFork::leave_to_callers() { ++depth; }

Lock::Lock(std::mutex& mutex) : std::unique_lock<std::mutex>(mutex, std::defer_lock) {
  for (int tries = 0; tries < kTriesBeforeSleeping; ++tries) {
    if (try_lock()) return;
    for (int spin = 0; spin < kSpinsPerTry; ++spin) relax();
  }
  lock();
}

}  // namespace weft
