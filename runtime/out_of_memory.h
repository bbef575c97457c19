// What weft gives back before it says that memory has run out.
#pragma once
#include <absl/functional/function_ref.h>

namespace weft {

/// Tries, and if need be again without the free blocks, and then without the plans and their code.
bool try_with_caches_freed(absl::FunctionRef<bool()> attempt);

/// LLVM leaks if an allocation fails within it, so it is not called with memory nearly gone.
bool has_room_to_compile();
/// Throws `Error` if it cannot.
void make_room_to_compile();

}  // namespace weft
