#include "runtime/kernel_cache.h"

#include "runtime/code_cache.h"
#include "runtime/counters.h"
#include "runtime/inspect/log.h"
#include "runtime/out_of_memory.h"
#include "runtime/settings.h"

namespace weft {
namespace {

// About what a full compilation takes, so waiting costs at most as much again as knowing the
// future.
constexpr std::chrono::nanoseconds kHotAfter = std::chrono::milliseconds(8);

std::string disk_key(const std::string& key, Effort effort) {
  return key + (effort == Effort::kFull ? "\nfull" : "\nquick");
}

}  // namespace

TieredKernel::TieredKernel(Kernel kernel, CpuSchedule schedule, std::string key)
    : kernel_(std::move(kernel)), schedule_(std::move(schedule)), key_(std::move(key)) {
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
  const CompiledKernel loaded = load_kernel(object);
  code_.push_back(loaded.code);
  function_.store(loaded.run, std::memory_order_release);
  is_optimized_ = effort == Effort::kFull;
}

void TieredKernel::compile(Effort effort) {
  const ObjectCode object = compile_kernel(kernel_, schedule_, effort);
  adopt(object, effort);
  store_on_disk(disk_key(key_, effort), object);
}

bool TieredKernel::is_hot() const {
  return !is_optimized() && run_time_.load(std::memory_order_relaxed) >= kHotAfter.count();
}

void TieredKernel::optimize() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || is_optimized()) return;
  run_time_ = 0;
  if (!has_room_to_compile()) return;
  if (logs(Topic::kCompile)) log_optimizing(kernel_name(kernel_));
  compile(Effort::kFull);
  ++counters().kernels_optimized;
}

std::shared_ptr<TieredKernel> cached_kernel(const Kernel& kernel, const CpuSchedule& schedule) {
  const std::string key = to_string(kernel) + to_string(schedule);
  return find_or_compile<std::shared_ptr<TieredKernel>>(
      key, [&] { return std::make_shared<TieredKernel>(kernel, schedule, key); });
}

CompiledMatmul cached_matmul(const MatmulDef& matmul, const MatmulTile& tile) {
  CompiledMatmul compiled{.tile = tile};
  for (const MatmulRoutine& routine : routines_for(matmul, tile)) {
    const std::string key = to_string(routine);
    const auto [function, code] = find_or_compile<CompiledRoutine>(key, [&] {
      return load_routine(load_or_compile(key, [&] { return compile_routine(routine); }));
    });
    compiled.code.push_back(code);
    const auto pack = reinterpret_cast<CompiledMatmul::Pack>(function);
    using Job = MatmulRoutine::Job;
    switch (routine.job) {
      case Job::kMultiply:
        compiled.multiply = reinterpret_cast<decltype(compiled.multiply)>(function);
        break;
      case Job::kPackB: compiled.pack_b = pack; break;
      case Job::kPackBTransposed: compiled.pack_b_transposed = pack; break;
      case Job::kPackA: compiled.pack_a = pack; break;
    }
  }
  return compiled;
}

}  // namespace weft
