#include "runtime/out_of_memory.h"

#include <sys/mman.h>

#include "ir/check.h"
#include "runtime/allocator.h"
#include "runtime/code_cache.h"
#include "runtime/plan_cache.h"

namespace weft {
namespace {

// Several times what the largest kernel takes.
constexpr size_t kCompilerBytes = size_t{16} << 20;

}  // namespace

bool try_with_caches_freed(absl::FunctionRef<bool()> attempt) {
  if (attempt()) return true;
  release_free_blocks();
  if (attempt()) return true;
  forget_plans();
  forget_code();
  return attempt();
}

bool has_room(size_t bytes) {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

bool has_room_to_compile() { return has_room(kCompilerBytes); }

void make_room_to_compile() {
  WEFT_CHECK_AS(NoRoomToCompile, try_with_caches_freed(has_room_to_compile),
                "out of memory: compiling a kernel needs {} bytes to be free", kCompilerBytes);
}

}  // namespace weft
