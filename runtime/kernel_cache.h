// The CPU's compiled code.
#pragma once
#include <atomic>
#include <chrono>
#include <mutex>

#include "codegen/cpu_compiler.h"

namespace weft {

/// A kernel that starts as quick code, and is compiled in full once it has run long enough to pay
/// for that.
class TieredKernel {
 public:
  TieredKernel(Kernel kernel, CpuSchedule schedule, std::string key);

  /// Any thread may run it, also while another optimises.
  auto function() const { return function_.load(std::memory_order_acquire); }
  bool is_optimized() const { return is_optimized_.load(std::memory_order_relaxed); }

  void add_run_time(std::chrono::nanoseconds time) { run_time_ += time.count(); }
  bool is_hot() const;
  void optimize();

 private:
  void adopt(const ObjectCode& object, Effort effort);
  void compile(Effort effort);

  Kernel kernel_;
  CpuSchedule schedule_;
  std::string key_;
  std::atomic<decltype(CompiledKernel::run)> function_;
  std::atomic<bool> is_optimized_{false};
  std::atomic<int64_t> run_time_{0};
  std::mutex mutex_;
  std::vector<CodeOwner> code_;  // Quick code stays, since a thread may still be in it.
};

/// One kernel serves every plan that has an equal one with an equal schedule.
std::shared_ptr<TieredKernel> cached_kernel(const Kernel& kernel, const CpuSchedule& schedule);
CompiledMatmul cached_matmul(const MatmulDef& matmul, const MatmulTile& tile);

}  // namespace weft
