#include "runtime/plan/tiered_kernel.h"

#include <absl/cleanup/cleanup.h>
#include "runtime/device/counters.h"
#include "runtime/inspect/log.h"
#include "runtime/plan/background.h"
#include "runtime/plan/code_cache.h"
#include "runtime/settings.h"

namespace weft {
namespace {

// About what a full compilation takes, so waiting costs at most as much again as knowing the
// future.
constexpr std::chrono::nanoseconds kHotAfter = std::chrono::milliseconds(8);

// A loop with such a step notices a wait of that length no more than a few of its own steps.
constexpr std::chrono::nanoseconds kLongRun = kHotAfter / 2;

std::string disk_key(const std::string& key, Effort effort) {
  return key + (effort == Effort::kFull ? "\nfull" : "\nquick");
}

}  // namespace

TieredKernel::TieredKernel(CpuFunction function, CpuTarget target, std::string key)
    : function_(std::move(function)), target_(std::move(target)), key_(std::move(key)) {
  const Effort first = optimizes_at_once() ? Effort::kFull : Effort::kQuick;
  for (const Effort effort : {Effort::kFull, first}) {
    if (const auto object = find_on_disk(disk_key(key_, effort))) {
      adopt(*object, effort);
      return;
    }
  }
  compile(first);
  ++counters().kernels_compiled;
}

void TieredKernel::adopt(const ObjectCode& object, Effort effort) {
  replace(code_.emplace_back(load_function(object)).entry, effort == Effort::kQuick);
}

void TieredKernel::compile(Effort effort) {
  const ObjectCode object = compile_function(function_, target_, effort);
  adopt(object, effort);
  store_on_disk(disk_key(key_, effort), object);
}

bool TieredKernel::is_hot() const {
  return is_provisional() && run_time() >= kHotAfter && !is_queued_;
}

bool TieredKernel::is_worth_waiting_for() const { return last_run_time() >= kLongRun; }

void TieredKernel::optimize_in_background() {
  if (is_queued_.exchange(true)) return;
  run_in_background([self = shared_from_this()] {
    const absl::Cleanup done = [&] { self->is_queued_ = false; };
    self->optimize();
  });
}

void TieredKernel::optimize() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !is_provisional()) return;
  reset_run_time();
  if (!has_room_to_compile()) return;
  if (logs(Topic::kCompile))
    log_optimizing(kernel_name(std::get<ScheduledKernel>(function_).kernel));
  compile(Effort::kFull);
  ++counters().kernels_optimized;
}

}  // namespace weft
