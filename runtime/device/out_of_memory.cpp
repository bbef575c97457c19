#include "runtime/device/out_of_memory.h"

#include <sys/mman.h>

#include <atomic>

#include "runtime/device/cpu/memory.h"
#include "runtime/device/derived.h"

namespace weft {
namespace {

constinit std::atomic<void (*)()> last_resort{nullptr};

}  // namespace

void set_last_resort(void (*free_caches)()) { last_resort = free_caches; }

bool try_with_caches_freed(absl::FunctionRef<bool()> attempt) {
  if (attempt()) return true;
  cpu::release_free_blocks();
  if (attempt()) return true;
  forget_all_derived();
  if (const auto free_caches = last_resort.load()) free_caches();
  cpu::release_free_blocks();
  return attempt();
}

bool has_room(size_t bytes) {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

}  // namespace weft
