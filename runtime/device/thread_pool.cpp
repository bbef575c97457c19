#include "runtime/device/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/device/task_queue.h"
#include "support/check.h"
#include "support/environment.h"
#include "support/lock.h"
#include "support/os/float_mode.h"
#include "support/os/quiet_thread.h"
#include "support/os/usable_cores.h"
#include "support/spin.h"
#include "support/thread_shard.h"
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

// Any more callers than this at once run their tasks alone.
constexpr int kMaxJobs = 64;

using Time = std::chrono::steady_clock::time_point;

// A task's own `parallel_for` runs in turn.
constinit thread_local bool is_in_a_job = false;

// One call of `parallel_for`. A thread tends to use the same one each time.
struct alignas(kCacheLineBytes) Job {
  // The job cannot end while a claimed task is unfinished, so its fields are stable after a claim.
  void take_tasks(int rank) {
    while (const std::optional<int64_t> number = unclaimed.take(rank)) {
      try {
        (*task)(static_cast<int>(*number));
      } catch (...) {
        if (!has_failed.exchange(true)) failure = std::current_exception();
      }
      --unfinished;
    }
  }

  std::atomic<bool> in_use{false}, has_failed{false};
  std::atomic<Time> last_end;
  const absl::FunctionRef<void(int)>* task = nullptr;
  TaskQueue unclaimed;
  std::atomic<int> unfinished{0};
  std::exception_ptr failure;
};

// A caller takes tasks too and waits only for tasks that a worker has begun, so a worker that is
// asleep, or that could not be started, delays nothing. Several callers share the workers, and each
// takes the place of one, so that together they keep to the pool's size.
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
    allow_workers(size - 1);
  }

  bool try_run(int count, absl::FunctionRef<void(int)> task) {
    const DelayFork running;
    Job* job = claim_job();
    if (job == nullptr) return false;
    const int helpers = size() - count_callers();
    allow_workers(helpers);
    start_workers(std::min(helpers, count - 1));
    job->task = &task;
    job->unfinished = count;
    job->unclaimed.refill(count);
    if (helpers > 0) {
      ++jobs_posted_;
      jobs_posted_.notify_all();
    }
    is_in_a_job = true;
    job->take_tasks(0);
    is_in_a_job = false;
    while (!spin_until([&] { return job->unfinished == 0; })) std::this_thread::yield();
    const std::exception_ptr failure = std::exchange(job->failure, nullptr);
    job->has_failed = false;
    if (jobs_used_ > 1) job->last_end = std::chrono::steady_clock::now();
    job->in_use = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  ThreadPool() {
    pthread_atfork(nullptr, nullptr, [] {
      if (only != nullptr) only->started_ = only->workers_ = 0;
    });
  }

  std::span<Job> used_jobs() { return std::span(jobs_).first(jobs_used_); }

  Job* claim_job() {
    static constinit thread_local int usual = 0;
    for (int tries = 0; tries < kMaxJobs; ++tries, usual = (usual + 1) % kMaxJobs) {
      if (jobs_[usual].in_use.exchange(true)) continue;
      for (int used = jobs_used_; used <= usual;) {
        if (jobs_used_.compare_exchange_weak(used, usual + 1)) break;
      }
      return &jobs_[usual];
    }
    return nullptr;
  }

  // One that has just finished a job is probably recording the ops of its next.
  int count_callers() {
    if (jobs_used_ == 1) return 1;
    const Time lately = std::chrono::steady_clock::now() - kStayAwake;
    return static_cast<int>(std::ranges::count_if(
        used_jobs(), [&](const Job& job) { return job.in_use || job.last_end.load() > lately; }));
  }

  void allow_workers(int count) {
    if (allowed_ == count) return;
    allowed_ = count;
    allowed_.notify_all();
  }

  void start_workers(int wanted) noexcept {
    if (started_ >= wanted) return;
    const std::scoped_lock lock(starting_);
    try {
      for (; workers_ < wanted; ++workers_)
        start_quiet_thread([this, rank = workers_ + 1] { work(rank); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next job tries again
    }
    // A thread allocates as it starts, and not every allocator survives a fork at that moment.
    while (started_ < workers_) std::this_thread::yield();
  }

  void work(int rank) {
    DelayFork::leave_to_callers();
    const StandardFloatMode float_mode;
    is_in_a_job = true;
    ++started_;
    while (true) {
      if (const int allowed = allowed_; rank > allowed) {
        allowed_.wait(allowed);
        continue;
      }
      const int posted = jobs_posted_;
      for (Job& job : used_jobs()) job.take_tasks(rank);
      if (!spin_until([&] { return jobs_posted_ != posted || rank > allowed_; }))
        jobs_posted_.wait(posted);
    }
  }

  static inline ThreadPool* only = nullptr;
  std::array<Job, kMaxJobs> jobs_;
  std::atomic<int> size_{default_thread_count()};
  std::atomic<int> allowed_{0};  // Workers of a higher rank sleep.
  std::atomic<int> jobs_used_{1}, jobs_posted_{0};
  std::mutex starting_;
  int workers_ = 0;
  std::atomic<int> started_{0};
};

}  // namespace

void parallel_for(int count, absl::FunctionRef<void(int)> task) {
  ThreadPool& pool = ThreadPool::instance();
  if (count > 1 && pool.size() > 1 && !is_in_a_job && pool.try_run(count, task)) return;
  for (int k = 0; k < count; ++k) task(k);
}

int get_num_threads() { return ThreadPool::instance().size(); }

void set_num_threads(int count) {
  WEFT_CHECK(count >= 1 && count <= kMaxThreads, "set_num_threads: {} is not from 1 to {}", count,
             kMaxThreads);
  ThreadPool::instance().resize(count);
}

}  // namespace weft
