#include "runtime/kernel_cache.h"

#include <mutex>

#include "runtime/counters.h"
#include "runtime/lru_cache.h"

namespace weft {
namespace {

// Code that a cached plan still uses stays in memory after it is forgotten here.
constexpr size_t kMaxKernels = 4096;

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
  if (!code) {
    code = compile();
    ++counters().kernels_compiled;
  }
  return *code;
}

}  // namespace

CompiledKernel cached_kernel(const Kernel& kernel, const CpuSchedule& schedule) {
  return find_or_compile<CompiledKernel>(to_string(kernel) + to_string(schedule),
                                         [&] { return compile_kernel(kernel, schedule); });
}

CompiledMatmul cached_matmul(ScalarType dtype) {
  return find_or_compile<CompiledMatmul>(to_string(dtype), [&] { return compile_matmul(dtype); });
}

}  // namespace weft
