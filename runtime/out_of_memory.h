// What weft gives back before it says that memory has run out.
#pragma once
#include <absl/functional/function_ref.h>

#include "weft/error.h"

namespace weft {

/// A buffer could not be allocated.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};
/// Hardly any memory is left, whatever the work at hand needs.
class NoRoomToCompile : public Error {
 public:
  using Error::Error;
};

/// Tries, and if need be again without the free blocks, and then without the plans and their code.
bool try_with_caches_freed(absl::FunctionRef<bool()> attempt);

/// Whether the system would give that much more.
bool has_room(size_t bytes);
/// LLVM leaks if an allocation fails within it, so it is not called with memory nearly gone.
bool has_room_to_compile();
/// Throws `NoRoomToCompile` if it cannot.
void make_room_to_compile();

}  // namespace weft
