#include "runtime/kernel_cache.h"

#include "runtime/build_id.h"
#include "runtime/counters.h"
#include "runtime/disk_cache.h"
#include "runtime/lru_cache.h"
#include "runtime/settings.h"

namespace weft {
namespace {

// Code that a cached plan still uses stays in memory after it is forgotten here.
constexpr size_t kMaxKernels = 4096;
constexpr uintmax_t kMaxDiskBytes = uintmax_t{256} << 20;
// About what a full compilation takes, so waiting costs at most as much again as knowing the
// future.
constexpr std::chrono::nanoseconds kHotAfter = std::chrono::milliseconds(8);

DiskCache& disk() {
  static DiskCache& cache = *[] {
    const std::string build = build_id();
    return new DiskCache(cache_folder(), build.empty() ? "" : build + " " + compiler_identity(),
                         kMaxDiskBytes);
  }();
  return cache;
}

std::string disk_key(const std::string& key, Effort effort) {
  return key + (effort == Effort::kFull ? "\nfull" : "\nquick");
}

std::optional<ObjectCode> find_on_disk(const std::string& key, Effort effort) {
  std::optional<ObjectCode> object = disk().find(disk_key(key, effort));
  if (object) ++counters().disk_cache_hits;
  return object;
}

// Two threads that want the same code compile it once; different code compiles in parallel.
template <typename Code, typename Compile>
Code find_or_compile(const std::string& key, Compile compile) {
  struct Entry {
    std::mutex mutex;
    std::optional<Code> code;
  };
  static std::mutex mutex;
  static auto& cache = *new LruCache<std::string, std::shared_ptr<Entry>>(kMaxKernels);

  std::shared_ptr<Entry> entry;
  {
    const std::lock_guard lock(mutex);
    std::shared_ptr<Entry>& slot = cache[key];
    if (!slot) slot = std::make_shared<Entry>();
    entry = slot;
  }
  const std::lock_guard lock(entry->mutex);
  std::optional<Code>& code = entry->code;
  if (!code) code = compile();
  return *code;
}

}  // namespace

TieredKernel::TieredKernel(Kernel kernel, CpuSchedule schedule, std::string key)
    : kernel_(std::move(kernel)), schedule_(std::move(schedule)), key_(std::move(key)) {
  const Effort first = optimizes_at_once() ? Effort::kFull : Effort::kQuick;
  for (const Effort effort : {Effort::kFull, first}) {
    if (const auto object = find_on_disk(key_, effort)) {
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
  disk().store(disk_key(key_, effort), object);
}

bool TieredKernel::is_hot() const {
  return !is_optimized() && run_time_.load(std::memory_order_relaxed) >= kHotAfter.count();
}

void TieredKernel::optimize() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || is_optimized()) return;
  compile(Effort::kFull);
  ++counters().kernels_optimized;
}

std::shared_ptr<TieredKernel> cached_kernel(const Kernel& kernel, const CpuSchedule& schedule) {
  const std::string key = to_string(kernel) + to_string(schedule);
  return find_or_compile<std::shared_ptr<TieredKernel>>(
      key, [&] { return std::make_shared<TieredKernel>(kernel, schedule, key); });
}

CompiledMatmul cached_matmul(const MatmulTile& tile) {
  const std::string key = to_string(tile);
  return find_or_compile<CompiledMatmul>(key, [&] {
    std::optional<ObjectCode> object = find_on_disk(key, Effort::kFull);
    if (!object) {
      object = compile_matmul(tile);
      ++counters().kernels_compiled;
      disk().store(disk_key(key, Effort::kFull), *object);
    }
    return load_matmul(*object, tile);
  });
}

}  // namespace weft
