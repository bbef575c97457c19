#include "runtime/plan/code_cache.h"

#include "codegen/cpu/compiler.h"
#include "runtime/device/counters.h"
#include "runtime/device/out_of_memory.h"
#include "runtime/plan/disk_cache.h"
#include "runtime/settings.h"
#include "support/lock.h"
#include "support/lru_cache.h"
#include "support/os/build_id.h"

namespace weft {
namespace {

// Several times what compiling the largest kernel takes.
constexpr size_t kCompilerBytes = size_t{16} << 20;
// Each is a mapping of its own, and Linux allows a process 65,530 of those.
constexpr size_t kMaxKernels = 4096;
// Tens of thousands of kernels, at a few kilobytes each.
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
  std::shared_ptr<Function> code;
};

std::mutex entries_lock;

LruCache<std::string, std::shared_ptr<Entry>>& entries() {
  static auto& cache = *new LruCache<std::string, std::shared_ptr<Entry>>(kMaxKernels);
  return cache;
}

}  // namespace

bool has_room_to_compile() { return has_room(kCompilerBytes); }

std::shared_ptr<Function> find_code(const std::string& key,
                                    absl::FunctionRef<std::shared_ptr<Function>()> compile) {
  Lock all(entries_lock);
  std::shared_ptr<Entry>& slot = entries()[key];
  if (!slot) slot = std::make_shared<Entry>();
  const std::shared_ptr<Entry> entry = slot;
  all.unlock();
  const Lock own(entry->mutex);
  if (!entry->code) {
    WEFT_CHECK_AS(NoRoomToCompile, try_with_caches_freed(has_room_to_compile),
                  "out of memory: compiling a kernel needs {} bytes to be free", kCompilerBytes);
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
