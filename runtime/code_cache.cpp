#include "runtime/code_cache.h"

#include "codegen/cpu_compiler.h"
#include "ir/lock.h"
#include "runtime/build_id.h"
#include "runtime/counters.h"
#include "runtime/disk_cache.h"
#include "runtime/lru_cache.h"
#include "runtime/out_of_memory.h"
#include "runtime/settings.h"

namespace weft {
namespace {

constexpr size_t kMaxKernels = 4096;
constexpr uintmax_t kMaxDiskBytes = uintmax_t{256} << 20;

DiskCache& disk() {
  static DiskCache& cache = *[] {
    const std::string build = build_id();
    return new DiskCache(cache_folder(), build.empty() ? "" : build + " " + compiler_identity(),
                         kMaxDiskBytes);
  }();
  return cache;
}

struct Entry {
  std::mutex mutex;
  std::shared_ptr<void> code;
};

std::mutex entries_lock;

LruCache<std::string, std::shared_ptr<Entry>>& entries() {
  static auto& cache = *new LruCache<std::string, std::shared_ptr<Entry>>(kMaxKernels);
  return cache;
}

}  // namespace

std::shared_ptr<void> find_code(const std::string& key,
                                absl::FunctionRef<std::shared_ptr<void>()> compile) {
  Lock all(entries_lock);
  std::shared_ptr<Entry>& slot = entries()[key];
  if (!slot) slot = std::make_shared<Entry>();
  const std::shared_ptr<Entry> entry = slot;
  all.unlock();
  const Lock own(entry->mutex);
  if (!entry->code) {
    make_room_to_compile();
    entry->code = compile();
  }
  return entry->code;
}

void forget_code() {
  const Lock lock(entries_lock);
  entries().clear();
}

std::optional<std::string> find_on_disk(const std::string& key) {
  std::optional<std::string> code = disk().find(key);
  if (code) ++counters().disk_cache_hits;
  return code;
}

void store_on_disk(const std::string& key, const std::string& code) { disk().store(key, code); }

std::string load_or_compile(const std::string& key, absl::FunctionRef<std::string()> compile) {
  if (std::optional<std::string> code = find_on_disk(key)) return *std::move(code);
  std::string code = compile();
  ++counters().kernels_compiled;
  store_on_disk(key, code);
  return code;
}

}  // namespace weft
