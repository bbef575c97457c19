#pragma once
#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

namespace weft {

/// Generated code that is ready to launch: its address on a CPU, or the driver's handle on a GPU.
///
/// Code may be *provisional*. The executor then adds up the time spent in it, and its owner may
/// replace it with faster code, even while other threads run it.
class Function {
 public:
  explicit Function(void* entry = nullptr) : entry_(entry) {}
  virtual ~Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  template <typename Entry>
  Entry entry() const {
    return reinterpret_cast<Entry>(entry_.load(std::memory_order_acquire));
  }
  bool is_provisional() const { return is_provisional_.load(std::memory_order_relaxed); }
  void add_run_time(std::chrono::nanoseconds time) {
    run_time_ += time.count();
    last_run_time_.store(time.count(), std::memory_order_relaxed);
  }

 protected:
  /// The old code must stay in memory.
  void replace(void* entry, bool is_provisional) {
    entry_.store(entry, std::memory_order_release);
    is_provisional_ = is_provisional;
  }
  std::chrono::nanoseconds run_time() const {
    return std::chrono::nanoseconds(run_time_.load(std::memory_order_relaxed));
  }
  std::chrono::nanoseconds last_run_time() const {
    return std::chrono::nanoseconds(last_run_time_.load(std::memory_order_relaxed));
  }
  void reset_run_time() { run_time_ = 0; }

 private:
  std::atomic<void*> entry_;
  std::atomic<bool> is_provisional_{false};
  std::atomic<int64_t> run_time_{0}, last_run_time_{0};
};

/// A scheduled program's, by the numbers that its steps give.
using Functions = std::vector<std::shared_ptr<Function>>;

}  // namespace weft
