#include "runtime/code_cache.h"

#include "codegen/cpu_compiler.h"
#include "runtime/build_id.h"
#include "runtime/counters.h"
#include "runtime/disk_cache.h"
#include "runtime/settings.h"

namespace weft {
namespace {

constexpr uintmax_t kMaxDiskBytes = uintmax_t{256} << 20;

DiskCache& disk() {
  static DiskCache& cache = *[] {
    const std::string build = build_id();
    return new DiskCache(cache_folder(), build.empty() ? "" : build + " " + compiler_identity(),
                         kMaxDiskBytes);
  }();
  return cache;
}

}  // namespace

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
