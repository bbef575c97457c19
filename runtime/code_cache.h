// Code comes from memory, from the disk cache or, failing those, from a compiler.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/lru_cache.h"

namespace weft {

/// Code that a cached plan still uses stays in memory after it is forgotten here.
inline constexpr size_t kMaxKernels = 4096;

/// Two threads that want the same code compile it once; different code compiles in parallel.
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

/// Counts a hit.
std::optional<std::string> find_on_disk(const std::string& key);
void store_on_disk(const std::string& key, const std::string& code);
/// Both of those, around a compilation that is counted.
std::string load_or_compile(const std::string& key, absl::FunctionRef<std::string()> compile);

}  // namespace weft
