#pragma once
#include <mutex>

#include "codegen/cpu/compiler.h"
#include "runtime/device/function.h"

namespace weft {

/// A CPU kernel that starts as quick code, and is compiled in full once it has run long enough to
/// pay for that. Any thread may run it, also while another optimises.
class TieredKernel final : public Function, public std::enable_shared_from_this<TieredKernel> {
 public:
  /// `key` names its code in the disk cache.
  TieredKernel(CpuFunction function, CpuTarget target, std::string key);

  bool is_hot() const;
  /// Whether one run takes so long that the caller had better wait for the faster code.
  bool is_worth_waiting_for() const;
  void optimize();
  /// Meanwhile it is not hot, and runs as it is.
  void optimize_in_background();

 private:
  void adopt(const ObjectCode& object, Effort effort);
  void compile(Effort effort);

  CpuFunction function_;
  CpuTarget target_;
  std::string key_;
  std::atomic<bool> is_queued_{false};
  std::mutex mutex_;
  std::vector<LoadedCode> code_;  // Quick code stays, since a thread may still be in it.
};

}  // namespace weft
