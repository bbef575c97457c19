#include "runtime/device/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "support/check.h"
#include "support/environment.h"
#include "support/lock.h"
#include "support/os/float_mode.h"
#include "support/os/usable_cores.h"
#include "weft/runtime.h"

namespace weft {
namespace {

// More than any machine has cores, so a larger count is a mistake.
constexpr int kMaxThreads = 1024;

int default_thread_count() {
  const std::string_view value = environment_variable("WEFT_NUM_THREADS");
  if (value.empty()) return std::min(usable_cores(), kMaxThreads);
  int count = 0;
  const bool is_number = std::from_chars(value.begin(), value.end(), count).ptr == value.end();
  WEFT_CHECK_AS(BadSetting, is_number && count >= 1 && count <= kMaxThreads,
                "WEFT_NUM_THREADS: '{}' is not a number from 1 to {}", value, kMaxThreads);
  return count;
}

// Waking a sleeping worker takes tens of microseconds, longer than many kernels run. So a worker
// stays awake this long, which bridges the recording between one step's kernels and the next's.
constexpr std::chrono::microseconds kStayAwake{300};
// Reading the clock takes as long as a few spins.
constexpr int kSpinsPerCheck = 64;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until `done` or until the time to stay awake is over, and says which.
bool spin_until(absl::FunctionRef<bool()> done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kStayAwake;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int spin = 0; spin < kSpinsPerCheck; ++spin) {
      if (done()) return true;
      relax();
    }
  }
  return false;
}

// The caller takes tasks too and waits only for tasks that a worker has begun, so a worker that is
// asleep, or that could not be started, delays nothing.
class ThreadPool {
 public:
  // Never destroyed, since its workers run until the process ends.
  static ThreadPool& instance() {
    static ThreadPool& pool = *(only = new ThreadPool);
    return pool;
  }

  int size() const { return size_.load(std::memory_order_relaxed); }
  void resize(int size) {
    size_ = size;
    size_.notify_all();
  }

  bool try_run(int count, absl::FunctionRef<void(int)> task) {
    const DelayFork running;
    if (in_use_.test_and_set(std::memory_order_acquire)) return false;
    start_workers(std::min(size(), count) - 1);
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    unclaimed_.notify_all();
    take_tasks();
    while (!spin_until([&] { return unfinished_ == 0; })) std::this_thread::yield();
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    in_use_.clear(std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  ThreadPool() {
    pthread_atfork(nullptr, nullptr, [] {
      if (only != nullptr) only->started_ = only->workers_ = 0;
    });
  }

  // A worker is born with the host's signals blocked, so that it never takes one. Those of faults
  // stay.
  void start_workers(int wanted) noexcept {
    if (workers_ >= wanted) return;
    sigset_t blocked;
    sigset_t usual;
    sigfillset(&blocked);
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF})
      sigdelset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &usual);
    try {
      for (; workers_ < wanted; ++workers_) {
        std::thread([this, rank = workers_ + 1] { work(rank); }).detach();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next job tries again
    }
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    // A thread allocates as it starts, and not every allocator survives a fork at that moment.
    while (started_ < workers_) std::this_thread::yield();
  }

  void work(int rank) {
    pthread_setname_np(pthread_self(), "weft");
    DelayFork::leave_to_callers();
    const StandardFloatMode float_mode;
    ++started_;
    while (true) {
      if (const int size = size_; rank >= size) {
        size_.wait(size);
      } else if (spin_until([&] { return unclaimed_ > 0; })) {
        take_tasks();
      } else {
        unclaimed_.wait(0);
      }
    }
  }

  // The job cannot end while a claimed task is unfinished, so its fields are stable after a claim.
  void take_tasks() {
    for (int left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        (*task_)(count_ - left);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      --unfinished_;
      left = unclaimed_;
    }
  }

  static inline ThreadPool* only = nullptr;
  std::atomic<int> size_{default_thread_count()};
  std::atomic_flag in_use_;
  int workers_ = 0;
  std::atomic<int> started_{0};
  const absl::FunctionRef<void(int)>* task_ = nullptr;
  int count_ = 0;
  std::atomic<int> unclaimed_{0};
  std::atomic<int> unfinished_{0};
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace

void parallel_for(int count, absl::FunctionRef<void(int)> task) {
  ThreadPool& pool = ThreadPool::instance();
  if (count > 1 && pool.size() > 1 && pool.try_run(count, task)) return;
  for (int k = 0; k < count; ++k) task(k);
}

int get_num_threads() { return ThreadPool::instance().size(); }

void set_num_threads(int count) {
  WEFT_CHECK(count >= 1 && count <= kMaxThreads, "set_num_threads: {} is not from 1 to {}", count,
             kMaxThreads);
  ThreadPool::instance().resize(count);
}

}  // namespace weft
